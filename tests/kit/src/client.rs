//! A blocking client that sends exactly what it is told to.

use std::io::{self, BufRead, BufReader, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::os::unix::net::UnixStream;
use std::path::Path;

use super::{PATIENCE, Reply};

/// A command: text that is split at spaces, or a list of arguments.
pub trait Request {
    fn encode(&self) -> Vec<u8>;
}

impl<T: AsRef<[u8]>> Request for [T] {
    fn encode(&self) -> Vec<u8> {
        let mut bytes = format!("*{}\r\n", self.len()).into_bytes();
        for argument in self.iter().map(AsRef::as_ref) {
            write!(bytes, "${}\r\n", argument.len()).unwrap();
            bytes.extend_from_slice(argument);
            bytes.extend_from_slice(b"\r\n");
        }
        bytes
    }
}

impl<T: AsRef<[u8]>, const N: usize> Request for [T; N] {
    fn encode(&self) -> Vec<u8> {
        self[..].encode()
    }
}

impl Request for str {
    fn encode(&self) -> Vec<u8> {
        self.split_whitespace().collect::<Vec<_>>().encode()
    }
}

impl Request for String {
    fn encode(&self) -> Vec<u8> {
        self.as_str().encode()
    }
}

impl<T: Request + ?Sized> Request for &T {
    fn encode(&self) -> Vec<u8> {
        T::encode(self)
    }
}

trait Stream: Read + Write + Send {}
impl<T: Read + Write + Send> Stream for T {}

/// One connection to a server that speaks RESP.
///
/// The methods that begin with `try_` are for connections that may break; the others panic then.
pub struct Client(BufReader<Box<dyn Stream>>);

impl Client {
    pub fn connect(address: SocketAddr) -> io::Result<Self> {
        Self::socket(address).map(Self::over)
    }

    /// A connection on which nothing blocks for ever.
    pub fn socket(address: SocketAddr) -> io::Result<TcpStream> {
        let socket = TcpStream::connect_timeout(&address, PATIENCE)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        socket.set_write_timeout(Some(PATIENCE))?;
        Ok(socket)
    }

    pub fn unix(path: &Path) -> io::Result<Self> {
        let socket = UnixStream::connect(path)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        Ok(Self::over(socket))
    }

    pub fn over(stream: impl Read + Write + Send + 'static) -> Self {
        Self(BufReader::new(Box::new(stream)))
    }

    #[track_caller]
    pub fn call(&mut self, request: impl Request) -> Reply {
        self.try_call(request).unwrap()
    }

    pub fn try_call(&mut self, request: impl Request) -> io::Result<Reply> {
        self.try_send(request.encode())?;
        self.try_read()
    }

    /// Writes all the requests, then reads all the replies.
    #[track_caller]
    pub fn pipeline(&mut self, requests: impl IntoIterator<Item = impl Request>) -> Vec<Reply> {
        let requests: Vec<_> = requests
            .into_iter()
            .map(|request| request.encode())
            .collect();
        self.send(requests.concat());
        requests.iter().map(|_| self.read()).collect()
    }

    /// The IDs from a pipeline of one request, `times` over.
    #[track_caller]
    pub fn ids(&mut self, request: impl Request, times: usize) -> Vec<u64> {
        self.send(request.encode().repeat(times));
        (0..times).flat_map(|_| self.read().ids()).collect()
    }

    /// A field of `INFO`.
    #[track_caller]
    pub fn info(&mut self, field: &str) -> String {
        let info = self.call("INFO").text();
        let value = info
            .lines()
            .find_map(|line| line.strip_prefix(field)?.strip_prefix(':'));
        value
            .unwrap_or_else(|| panic!("no {field} in: {info}"))
            .into()
    }

    #[track_caller]
    pub fn send(&mut self, bytes: impl AsRef<[u8]>) {
        self.try_send(bytes).unwrap();
    }

    pub fn try_send(&mut self, bytes: impl AsRef<[u8]>) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_ref())?;
        self.0.get_mut().flush()
    }

    #[track_caller]
    pub fn read(&mut self) -> Reply {
        self.try_read().unwrap()
    }

    pub fn try_read(&mut self) -> io::Result<Reply> {
        self.try_read_bytes().map(|bytes| Reply::decode(&bytes))
    }

    /// The bytes of one reply. Its end is found first, so that a long one is decoded only once.
    pub fn try_read_bytes(&mut self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        let mut missing = 1;
        while missing > 0 {
            let start = bytes.len();
            if self.0.read_until(b'\n', &mut bytes)? == 0 || !bytes.ends_with(b"\n") {
                return Err(ErrorKind::UnexpectedEof.into());
            }
            let size = || {
                str::from_utf8(&bytes[start + 1..])
                    .ok()?
                    .trim_end()
                    .parse::<usize>()
                    .ok()
            };
            missing -= 1;
            match bytes[start] {
                b'*' | b'~' => missing += size().unwrap_or(0),
                b'%' => missing += 2 * size().unwrap_or(0),
                b'$' | b'=' => {
                    let header = bytes.len();
                    bytes.resize(size().map_or(header, |size| header + size + 2), 0);
                    self.0.read_exact(&mut bytes[header..])?;
                }
                _ => {}
            }
        }
        Ok(bytes)
    }

    /// All that the server sends before it closes the connection.
    #[track_caller]
    pub fn rest(&mut self) -> String {
        let mut bytes = Vec::new();
        if let Err(error) = self.0.read_to_end(&mut bytes) {
            let closed =
                [ErrorKind::ConnectionReset, ErrorKind::UnexpectedEof].contains(&error.kind());
            assert!(
                closed,
                "the connection stayed open ({error}) after {}",
                bytes.escape_ascii()
            );
        }
        String::from_utf8_lossy(&bytes).into()
    }
}
