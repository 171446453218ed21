//! A proxy that makes a database slow to answer.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, SocketAddr, TcpListener, TcpStream};
use std::thread;
use std::time::Duration;

pub struct Delay {
    listener: TcpListener,
}

impl Delay {
    pub fn start(database: SocketAddr, delay: Duration) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let accepting = listener.try_clone()?;
        thread::spawn(move || -> io::Result<()> {
            loop {
                let (client, server) = (accepting.accept()?.0, TcpStream::connect(database)?);
                relay(client.try_clone()?, server.try_clone()?, delay);
                relay(server, client, Duration::ZERO);
            }
        });
        Ok(Self { listener })
    }

    pub fn address(&self) -> io::Result<SocketAddr> {
        self.listener.local_addr()
    }
}

impl Drop for Delay {
    /// Fails the `accept`, which ends its thread.
    fn drop(&mut self) {
        let _ = rustix::net::shutdown(&self.listener, rustix::net::Shutdown::Both);
    }
}

fn relay(mut from: TcpStream, mut to: TcpStream, delay: Duration) {
    thread::spawn(move || {
        to.set_nodelay(true)?;
        let mut buffer = vec![0; 64 << 10];
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            thread::sleep(delay);
            to.write_all(&buffer[..length])?;
        }
        to.shutdown(Shutdown::Both)
    });
}
