//! TCP and Unix sockets, bound first and opened to clients later.

use std::net::{SocketAddr, ToSocketAddrs};
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, fs, io};

use socket2::{SockRef, TcpKeepalive};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpSocket, TcpStream, UnixListener, UnixSocket, UnixStream};
use tokio_util::either::Either;
use tracing::warn;

use super::Tls;

const BACKLOG: u32 = 4096;

/// Finds the clients that vanished without closing.
const KEEPALIVE: Duration = Duration::from_secs(300);

/// Accepting fails again at once while the process has no descriptor to spare.
const RETRY_PAUSE: Duration = Duration::from_millis(250);

/// Where to listen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Address {
    Tcp(SocketAddr),
    Unix(PathBuf),
}

/// An address that is this process's, and refuses clients so far.
pub enum Bound {
    Tcp(TcpSocket),
    Unix(UnixSocket, SocketFile),
}

/// A socket that accepts clients.
pub enum Listener {
    Tcp(TcpListener),
    Unix(UnixListener, SocketFile),
}

/// A client that has just been accepted.
pub enum Stream {
    Tcp(TcpStream),
    Unix(UnixStream),
}

/// The path of a Unix socket, which is removed when this is dropped.
pub struct SocketFile(PathBuf);

impl Address {
    pub fn is_local(&self) -> bool {
        match self {
            Self::Tcp(address) => address.ip().to_canonical().is_loopback(),
            Self::Unix(_) => true,
        }
    }

    pub fn bind(&self) -> io::Result<Bound> {
        match self {
            Self::Tcp(address) => {
                let socket = if address.is_ipv4() {
                    TcpSocket::new_v4()
                } else {
                    TcpSocket::new_v6()
                }?;
                socket.set_reuseaddr(true)?;
                // Accepted sockets inherit these.
                socket.set_nodelay(true)?;
                SockRef::from(&socket)
                    .set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
                socket.bind(*address)?;
                Ok(Bound::Tcp(socket))
            }
            Self::Unix(path) => {
                if is_abandoned_socket(path) {
                    fs::remove_file(path)?;
                }
                let socket = UnixSocket::new_stream()?;
                socket.bind(path)?;
                Ok(Bound::Unix(socket, SocketFile(path.clone())))
            }
        }
    }
}

/// Whether the path is a socket on which nothing listens, as a crash leaves one.
fn is_abandoned_socket(path: &Path) -> bool {
    let is_socket = fs::metadata(path).is_ok_and(|file| file.file_type().is_socket());
    let is_refusal = |error: io::Error| error.kind() == io::ErrorKind::ConnectionRefused;
    is_socket && std::os::unix::net::UnixStream::connect(path).is_err_and(is_refusal)
}

impl Bound {
    /// With the port that the system chose, if port 0 was asked for.
    pub fn address(&self) -> io::Result<Address> {
        match self {
            Self::Tcp(socket) => socket.local_addr().map(Address::Tcp),
            Self::Unix(_, file) => Ok(Address::Unix(file.0.clone())),
        }
    }

    pub fn listen(self) -> io::Result<Listener> {
        Ok(match self {
            Self::Tcp(socket) => Listener::Tcp(socket.listen(BACKLOG)?),
            Self::Unix(socket, file) => Listener::Unix(socket.listen(BACKLOG)?, file),
        })
    }
}

impl Listener {
    /// The next client and its address. After an error it tries again.
    pub async fn accept(&self) -> (Stream, String) {
        loop {
            let accepted = match self {
                Self::Tcp(listener) => listener
                    .accept()
                    .await
                    .map(|(stream, from)| (Stream::Tcp(stream), from.to_string())),
                Self::Unix(listener, _) => listener
                    .accept()
                    .await
                    .map(|(stream, _)| (Stream::Unix(stream), "unix:0".into())),
            };
            match accepted {
                Ok(accepted) => return accepted,
                Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => {}
                Err(error) => {
                    warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(RETRY_PAUSE).await;
                }
            }
        }
    }
}

impl Stream {
    /// The stream to serve on. TLS, if it is on, covers TCP and not Unix sockets.
    pub async fn handshake(
        self,
        tls: Option<Arc<Tls>>,
    ) -> io::Result<impl AsyncRead + AsyncWrite + Unpin + Send> {
        Ok(match (self, tls) {
            (Self::Tcp(stream), None) => Either::Left(stream),
            (Self::Unix(stream), _) => Either::Right(Either::Left(stream)),
            (Self::Tcp(stream), Some(tls)) => {
                // Boxed, so that a plain connection does not carry the room that TLS takes.
                let stream = Box::pin(tls.accept(stream)).await.map(Box::new)?;
                Either::Right(Either::Right(stream))
            }
        })
    }
}

impl Drop for SocketFile {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.0);
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if let Some(path) = text.strip_prefix("unix:").filter(|path| !path.is_empty()) {
            return Ok(Self::Unix(path.into()));
        }
        // Of a name's addresses, IPv4 is the one that every client tries.
        let found = text
            .to_socket_addrs()
            .ok()
            .and_then(|found| found.min_by_key(SocketAddr::is_ipv6));
        found
            .map(Self::Tcp)
            .ok_or_else(|| "an address is HOST:PORT, such as 127.0.0.1:6379, or unix:PATH".into())
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Tcp(address) => address.fmt(f),
            Self::Unix(path) => write!(f, "unix:{}", path.display()),
        }
    }
}
