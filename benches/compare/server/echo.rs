//! The least that a server can do: one read and one write for each request.

use std::io::{Read, Write};
use std::net::{SocketAddr, TcpListener, TcpStream};

use anyhow::Result;
use rustix::buffer::spare_capacity;
use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};

pub fn serve(address: SocketAddr) -> Result<()> {
    let (listener, epoll) = (
        TcpListener::bind(address)?,
        epoll::create(CreateFlags::CLOEXEC)?,
    );
    epoll::add(
        &epoll,
        &listener,
        EventData::new_u64(u64::MAX),
        EventFlags::IN,
    )?;
    println!("listening");
    let mut sockets: Vec<Option<TcpStream>> = Vec::new();
    let (mut buffer, mut events) = ([0; 4096], Vec::with_capacity(256));
    loop {
        epoll::wait(&epoll, spare_capacity(&mut events), None)?;
        for event in events.drain(..) {
            let Some(slot) = sockets.get_mut(event.data.u64() as usize) else {
                let (socket, _) = listener.accept()?;
                socket.set_nodelay(true)?;
                epoll::add(
                    &epoll,
                    &socket,
                    EventData::new_u64(sockets.len() as u64),
                    EventFlags::IN,
                )?;
                sockets.push(Some(socket));
                continue;
            };
            if let Some(socket) = slot {
                match socket.read(&mut buffer) {
                    Ok(length @ 1..) if socket.write_all(&buffer[..length]).is_ok() => {}
                    _ => *slot = None,
                }
            }
        }
    }
}
