//! A TCP proxy between two loopback ports that can lose what passes through it.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;

use parking_lot::Mutex;

pub struct Proxy {
    port: u16,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// `None` once the proxy is dropped.
    target: Option<u16>,
    lose_requests: bool,
    lose_replies: bool,
    /// Replies are lost from the first request that holds these bytes.
    trigger: Option<Vec<u8>>,
}

impl Proxy {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State {
            target: Some(target),
            ..State::default()
        }));
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            state: state.clone(),
        };
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let Some(target) = state.lock().target else {
                    break;
                };
                if let Ok(server) = TcpStream::connect(("127.0.0.1", target)) {
                    pump(&client, &server, state.clone(), true);
                    pump(&server, &client, state.clone(), false);
                }
            }
        });
        proxy
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Sends new connections to another port, as a name does after a failover.
    pub fn retarget(&self, target: u16) {
        self.state.lock().target = Some(target);
    }

    /// Loses everything, both ways.
    pub fn blackhole(&self) {
        let mut state = self.state.lock();
        (state.lose_requests, state.lose_replies) = (true, true);
    }

    /// Passes on the next request that holds `text`, and loses every reply from then on.
    pub fn lose_replies_from(&self, text: &str) {
        self.state.lock().trigger = Some(text.into());
    }

    /// A connection that has lost something stays silent; the others work again.
    pub fn heal(&self) {
        let mut state = self.state.lock();
        *state = State {
            target: state.target,
            ..State::default()
        };
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.state.lock().target = None;
        // Wakes the thread that accepts.
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

fn pump(from: &TcpStream, to: &TcpStream, state: Arc<Mutex<State>>, requests: bool) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    let _ = to.set_nodelay(true);
    thread::spawn(move || {
        let (mut buffer, mut silent) = (vec![0; 1 << 16], false);
        while let Ok(length @ 1..) = from.read(&mut buffer) {
            let bytes = &buffer[..length];
            silent |= state.lock().loses(bytes, requests);
            if !silent && to.write_all(bytes).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}

impl State {
    fn loses(&mut self, bytes: &[u8], request: bool) -> bool {
        if !request {
            return self.lose_replies;
        }
        self.lose_replies |= self
            .trigger
            .take_if(|text| memchr::memmem::find(bytes, text).is_some())
            .is_some();
        self.lose_requests
    }
}
