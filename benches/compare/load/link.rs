//! A socket, plain or under TLS, that keeps what it could not write yet.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use testkit::Request;
use tokio_rustls::rustls::{ClientConfig, ClientConnection};

use super::scan::whole_value;

/// How long a server may stay silent before the scenario fails.
pub const PATIENCE: Duration = Duration::from_secs(20);

/// Where a server listens, and how to trust it if it speaks TLS.
#[derive(Clone)]
pub struct Endpoint {
    pub address: SocketAddr,
    pub tls: Option<Arc<ClientConfig>>,
    /// The `AUTH` with which each connection begins.
    pub login: Option<&'static str>,
}

/// One connection to a server.
pub struct Link {
    pub socket: TcpStream,
    tls: Option<Box<ClientConnection>>,
    unsent: Vec<u8>,
}

impl Link {
    /// The link blocks until its socket is told not to.
    pub fn open(endpoint: &Endpoint) -> Result<Self> {
        let mut socket = TcpStream::connect(endpoint.address)?;
        socket.set_nodelay(true)?;
        socket.set_read_timeout(Some(PATIENCE))?;
        // Closing with a reset frees the port at once, which rounds of 10,000 connections need.
        rustix::net::sockopt::set_socket_linger(&socket, Some(Duration::ZERO))?;
        let mut tls = None;
        if let Some(config) = &endpoint.tls {
            let mut session = ClientConnection::new(config.clone(), "localhost".try_into()?)?;
            session.set_buffer_limit(None);
            session.complete_io(&mut socket)?;
            tls = Some(Box::new(session));
        }
        let mut link = Self {
            socket,
            tls,
            unsent: Vec::new(),
        };
        if let Some(login) = endpoint.login {
            link.call(login)?;
        }
        Ok(link)
    }

    /// Sends one command and waits for its reply, which must not be an error.
    pub fn call(&mut self, command: &str) -> Result<Vec<u8>> {
        self.call_words(&command.split_whitespace().collect::<Vec<_>>())
    }

    pub fn call_words(&mut self, words: &[&str]) -> Result<Vec<u8>> {
        let command = words.join(" ");
        self.send(&words.encode())?;
        let (mut reply, mut buffer, start) = (Vec::new(), [0; 32 << 10], std::time::Instant::now());
        while whole_value(&reply).context(command.to_owned())?.is_none() {
            ensure!(start.elapsed() < PATIENCE, "no reply to {command}");
            let length = self.receive(&mut buffer)?;
            reply.extend(&buffer[..length]);
        }
        Ok(reply)
    }

    /// Writes what is left from before and then `bytes`, as far as the socket takes them.
    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        if let Some(tls) = &mut self.tls {
            tls.writer().write_all(bytes)?;
            while tls.wants_write() && unless_blocked(tls.write_tls(&mut self.socket))?.is_some() {}
        } else if self.unsent.is_empty() {
            let written = unless_blocked(self.socket.write(bytes))?.unwrap_or(0);
            self.unsent.extend(&bytes[written..]);
        } else {
            self.unsent.extend(bytes);
            let written = unless_blocked(self.socket.write(&self.unsent))?.unwrap_or(0);
            self.unsent.drain(..written);
        }
        Ok(())
    }

    pub fn has_unsent(&self) -> bool {
        self.tls
            .as_ref()
            .map_or(!self.unsent.is_empty(), |tls| tls.wants_write())
    }

    /// Reads the socket once. Returns 0 if there is nothing yet.
    pub fn receive(&mut self, buffer: &mut [u8]) -> Result<usize> {
        let read = match &mut self.tls {
            Some(tls) => tls.read_tls(&mut self.socket),
            None => self.socket.read(buffer),
        };
        let Some(length) = unless_blocked(read)? else {
            return Ok(0);
        };
        ensure!(length > 0, "the server closed the connection");
        let Some(tls) = &mut self.tls else {
            return Ok(length);
        };
        let length = tls.process_new_packets()?.plaintext_bytes_to_read();
        tls.reader().read_exact(&mut buffer[..length])?;
        Ok(length)
    }
}

fn unless_blocked(result: io::Result<usize>) -> io::Result<Option<usize>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
