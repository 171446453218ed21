//! A network path between two loopback ports that can be slow, or cut.
//!
//! A cut behaves as it does under TCP: nothing arrives, not even the news that a peer has gone,
//! and when it heals all of that arrives late. So locks stay held, and abandoned commits land.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

pub struct Link {
    port: u16,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    target: u16,
    cut: bool,
    delay: Duration,
    hindered: bool,
    dropped: bool,
}

impl Link {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let link = Self {
            port: listener.local_addr().unwrap().port(),
            shared: Arc::default(),
        };
        link.retarget(target);
        let shared = link.shared.clone();
        thread::spawn(move || {
            for client in listener
                .incoming()
                .flatten()
                .take_while(|_| shared.passes())
            {
                let target = shared.state.lock().target;
                if let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, target)) {
                    pump(&client, &server, shared.clone());
                    pump(&server, &client, shared.clone());
                }
            }
        });
        link
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Sends new connections to another port, as a name does after a failover.
    pub fn retarget(&self, target: u16) {
        self.change(|state| state.target = target);
    }

    pub fn cut(&self) {
        self.change(|state| state.cut = true);
    }

    /// Each way.
    pub fn delay(&self, delay: Duration) {
        self.change(|state| state.delay = delay);
    }

    pub fn heal(&self) {
        self.change(|state| {
            (state.cut, state.delay, state.hindered) = (false, Duration::ZERO, false)
        });
    }

    /// Whether anything has been held up since the link was last whole.
    pub fn has_hindered(&self) -> bool {
        self.shared.state.lock().hindered
    }

    fn change(&self, edit: impl FnOnce(&mut State)) {
        edit(&mut self.shared.state.lock());
        self.shared.changed.notify_all();
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.change(|state| state.dropped = true);
        // Wakes the thread that accepts.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

impl Shared {
    /// Waits until something may cross. False if it never will.
    fn passes(&self) -> bool {
        let mut state = self.state.lock();
        state.hindered |= state.cut || !state.delay.is_zero();
        self.changed
            .wait_while(&mut state, |state| state.cut && !state.dropped);
        let (delay, dropped) = (state.delay, state.dropped);
        drop(state);
        thread::sleep(delay);
        !dropped
    }
}

fn pump(from: &TcpStream, to: &TcpStream, shared: Arc<Shared>) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    let _ = to.set_nodelay(true);
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        loop {
            let length = from.read(&mut buffer).unwrap_or(0);
            if !shared.passes() || length == 0 || to.write_all(&buffer[..length]).is_err() {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
