//! A client of Redis, on which every exchange has a deadline.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{bail, ensure};
use bytes::BytesMut;
use redis_protocol::resp2::decode::decode_bytes_mut;
use redis_protocol::resp2::types::BytesFrame;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::pki_types::ServerName;

use super::url::RedisUrl;

const TIMEOUT: Duration = Duration::from_secs(15);
const READ_BYTES: usize = 256 << 10;
const MAX_REPLY_BYTES: usize = 32 << 20;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// One connection to a Redis, logged in.
pub struct Connection {
    stream: Box<dyn Stream>,
    input: BytesMut,
}

/// One command, as Redis reads it.
pub fn encode(arguments: &[&[u8]]) -> Vec<u8> {
    let mut bytes = format!("*{}\r\n", arguments.len()).into_bytes();
    for argument in arguments {
        for part in [
            b"$",
            itoa::Buffer::new().format(argument.len()).as_bytes(),
            b"\r\n",
            argument,
            b"\r\n",
        ] {
            bytes.extend_from_slice(part);
        }
    }
    bytes
}

impl Connection {
    pub async fn open(url: &RedisUrl) -> anyhow::Result<Self> {
        let mut connection = Self {
            stream: in_time(connect(url)).await?,
            input: BytesMut::new(),
        };
        if !url.login.is_empty() {
            let words: Vec<_> = [&b"AUTH"[..]]
                .into_iter()
                .chain(url.login.iter().map(Vec::as_slice))
                .collect();
            // The reply is not shown, since Redis quotes the arguments of a command that it lacks.
            let replies = connection.pipeline(&[encode(&words)]).await?;
            ensure!(
                !matches!(replies[0], BytesFrame::Error(_)),
                "it refused the URL's user or password"
            );
        }
        Ok(connection)
    }

    /// An error reply is an error.
    pub async fn call(&mut self, arguments: &[&[u8]]) -> anyhow::Result<BytesFrame> {
        match self.pipeline(&[encode(arguments)]).await?.remove(0) {
            BytesFrame::Error(why) if why.starts_with("NOAUTH") => {
                bail!("it needs a password; give it as in redis://:password@host")
            }
            BytesFrame::Error(why) => bail!(
                "it answered {} with {:?}",
                arguments[0].escape_ascii(),
                &*why
            ),
            reply => Ok(reply),
        }
    }

    /// One reply for each command.
    pub async fn pipeline(&mut self, commands: &[Vec<u8>]) -> anyhow::Result<Vec<BytesFrame>> {
        in_time(async {
            self.stream.write_all(&commands.concat()).await?;
            self.stream.flush().await?;
            let mut replies = Vec::with_capacity(commands.len());
            for _ in commands {
                replies.push(self.read().await?);
            }
            Ok(replies)
        })
        .await
    }

    async fn read(&mut self) -> anyhow::Result<BytesFrame> {
        loop {
            let Ok(decoded) = decode_bytes_mut(&mut self.input) else {
                bail!("it does not speak the Redis protocol");
            };
            if let Some((reply, ..)) = decoded {
                return Ok(reply);
            }
            ensure!(
                self.input.len() < MAX_REPLY_BYTES,
                "a reply is longer than 32 MiB; narrow --match"
            );
            self.input.reserve(READ_BYTES);
            ensure!(
                self.stream.read_buf(&mut self.input).await? > 0,
                "it closed the connection"
            );
        }
    }
}

async fn in_time<T>(exchange: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    match timeout(TIMEOUT, exchange).await {
        Ok(outcome) => outcome,
        Err(_) => bail!("no answer within {TIMEOUT:?}"),
    }
}

async fn connect(url: &RedisUrl) -> anyhow::Result<Box<dyn Stream>> {
    let host = url.host.trim_matches(['[', ']']);
    let socket = TcpStream::connect((host, url.port)).await?;
    socket.set_nodelay(true)?;
    Ok(match &url.tls {
        None => Box::new(socket),
        Some(files) => {
            let connector = TlsConnector::from(Arc::new(files.load()?));
            match connector
                .connect(ServerName::try_from(host.to_string())?, socket)
                .await
            {
                Ok(stream) => Box::new(stream),
                Err(why) => bail!("TLS failed: {}", files.explain(&why.to_string(), "ca")),
            }
        }
    })
}
