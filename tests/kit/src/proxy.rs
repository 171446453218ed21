//! A network path between two loopback ports that can be slow, cut or lossy.

use std::io::{Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// A TCP proxy on a free port. Dropping it breaks its connections.
pub struct Proxy {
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
    faults: Faults,
    dropped: bool,
}

#[derive(Default)]
struct Faults {
    cut: bool,
    requests: Lane,
    replies: Lane,
    /// Replies are lost from the first request that holds these bytes.
    trigger: Option<Vec<u8>>,
    /// Whether anything has been held up.
    hindered: bool,
}

/// What befalls the bytes that go one way.
#[derive(Clone, Copy, Default)]
struct Lane {
    delay: Duration,
    loses: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Direction {
    Request,
    Reply,
}

impl Proxy {
    pub fn to(target: u16) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let proxy = Self {
            port: listener.local_addr().unwrap().port(),
            shared: Arc::default(),
        };
        proxy.retarget(target);
        let shared = proxy.shared.clone();
        thread::spawn(move || accept(&listener, &shared));
        proxy
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Sends new connections to another port, as a name does after a failover.
    pub fn retarget(&self, target: u16) {
        self.shared.state.lock().target = target;
    }

    /// Nothing arrives, not even the news that a peer has gone, and when the path heals all of
    /// that arrives late, as under TCP. So locks stay held, and abandoned commits land.
    pub fn cut(&self) {
        self.change(|faults| faults.cut = true);
    }

    /// Delays what passes, each way.
    pub fn delay(&self, delay: Duration) {
        self.change(|faults| {
            faults.requests.delay = delay;
            faults.replies.delay = delay;
        });
    }

    /// Delays only what goes to the target, so that each round trip takes `delay` longer.
    pub fn delay_requests(&self, delay: Duration) {
        self.change(|faults| faults.requests.delay = delay);
    }

    /// Loses everything, both ways.
    pub fn blackhole(&self) {
        self.change(|faults| {
            faults.requests.loses = true;
            faults.replies.loses = true;
        });
    }

    /// Passes on the next request that holds `text`, and loses every reply from then on.
    pub fn lose_replies_from(&self, text: &str) {
        self.change(|faults| faults.trigger = Some(text.into()));
    }

    /// Ends every fault. A connection that has lost something stays silent.
    pub fn heal(&self) {
        self.change(|faults| *faults = Faults::default());
    }

    /// Whether a cut or a delay has held anything up since the path last healed.
    pub fn has_hindered(&self) -> bool {
        self.shared.state.lock().faults.hindered
    }

    fn change(&self, edit: impl FnOnce(&mut Faults)) {
        edit(&mut self.shared.state.lock().faults);
        self.shared.changed.notify_all();
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.shared.state.lock().dropped = true;
        self.shared.changed.notify_all();
        // This wakes the thread that accepts.
        let _ = TcpStream::connect((Ipv4Addr::LOCALHOST, self.port));
    }
}

impl Faults {
    fn lane(&self, direction: Direction) -> Lane {
        match direction {
            Direction::Request => self.requests,
            Direction::Reply => self.replies,
        }
    }
}

impl Shared {
    /// Waits until `bytes` may cross, and tells what befalls them. `None` if the proxy is gone.
    fn cross(&self, direction: Direction, bytes: &[u8]) -> Option<Lane> {
        let mut state = self.state.lock();
        let faults = &mut state.faults;
        faults.hindered |= faults.cut || !faults.lane(direction).delay.is_zero();
        if direction == Direction::Request
            && let Some(text) = &faults.trigger
            && memchr::memmem::find(bytes, text).is_some()
        {
            faults.trigger = None;
            faults.replies.loses = true;
        }
        self.changed
            .wait_while(&mut state, |state| state.faults.cut && !state.dropped);
        if state.dropped {
            return None;
        }
        let lane = state.faults.lane(direction);
        drop(state);
        thread::sleep(lane.delay);
        Some(lane)
    }
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for client in listener.incoming().flatten() {
        // A connection is made when the target's answer to it arrives.
        if shared.cross(Direction::Reply, &[]).is_none() {
            return;
        }
        let target = shared.state.lock().target;
        if let Ok(server) = TcpStream::connect((Ipv4Addr::LOCALHOST, target)) {
            pump(&client, &server, Direction::Request, shared.clone());
            pump(&server, &client, Direction::Reply, shared.clone());
        }
    }
}

fn pump(from: &TcpStream, to: &TcpStream, direction: Direction, shared: Arc<Shared>) {
    let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
    let _ = to.set_nodelay(true);
    thread::spawn(move || {
        let mut buffer = vec![0; 1 << 16];
        let mut silent = false;
        loop {
            let length = from.read(&mut buffer).unwrap_or(0);
            let bytes = &buffer[..length];
            let Some(lane) = shared.cross(direction, bytes) else {
                break;
            };
            silent |= lane.loses;
            if bytes.is_empty() || (!silent && to.write_all(bytes).is_err()) {
                break;
            }
        }
        let _ = to.shutdown(Shutdown::Both);
    });
}
