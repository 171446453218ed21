//! The load generator: one thread, requests built beforehand, and every reply checked.

mod connection;
mod driver;
mod fresh;
mod link;
mod scan;
mod script;

pub use driver::{Driver, Outcome, Until};
pub use link::{Endpoint, Link, PATIENCE};
pub use script::Script;

/// What a command must answer.
#[derive(Clone, Copy)]
pub enum Reply {
    /// An integer above the last that this connection got for the tag.
    Id,
    /// A bulk string above the last that this connection got from the command.
    TextId,
    /// So many IDs.
    Array(usize, &'static Reply),
    /// A value whose RESP type is this byte.
    Kind(u8),
    Exactly(&'static str),
    /// The request itself.
    Echo,
    /// An HTTP response with so many rising numbers. The command is then a method and a path.
    Http(usize),
}

/// The commands to send, and over how many connections and how deep a pipeline.
#[derive(Clone)]
pub struct Load {
    /// Taken in turn to fill a pipeline. `{n}` stands for one of `keys` six-digit numbers.
    pub commands: Vec<(&'static str, Reply)>,
    /// The words of the commands that the server is given once, before the load.
    pub preparation: &'static [&'static [&'static str]],
    pub keys: usize,
    pub connections: usize,
    pub depth: usize,
    pub resp3: bool,
    /// Each pipeline is one transaction.
    pub multi: bool,
    /// A fixed rate of pipelines. Without it each connection sends as soon as it is answered.
    pub per_second: Option<u32>,
}

impl Load {
    /// On 50 connections, 128 deep.
    pub fn of(command: &'static str, reply: Reply) -> Self {
        let commands = vec![(command, reply)];
        Self {
            commands,
            preparation: &[],
            keys: 1,
            connections: 50,
            depth: 128,
            resp3: false,
            multi: false,
            per_second: None,
        }
    }

    /// One request at a time on each of 50 connections.
    pub fn http(request: &'static str, ids: usize) -> Self {
        Self::of(request, Reply::Http(ids)).at(50, 1)
    }

    pub fn is_http(&self) -> bool {
        matches!(self.commands[0].1, Reply::Http(_))
    }

    pub fn then(mut self, command: &'static str, reply: Reply) -> Self {
        self.commands.push((command, reply));
        self
    }

    pub fn after(self, preparation: &'static [&'static [&'static str]]) -> Self {
        Self {
            preparation,
            ..self
        }
    }

    pub fn at(self, connections: usize, depth: usize) -> Self {
        Self {
            connections,
            depth,
            ..self
        }
    }

    pub fn over(self, keys: usize) -> Self {
        Self { keys, ..self }
    }

    pub fn resp3(self) -> Self {
        Self {
            resp3: true,
            ..self
        }
    }

    pub fn multi(self) -> Self {
        Self {
            multi: true,
            ..self
        }
    }

    pub fn paced(self, per_second: u32) -> Self {
        Self {
            per_second: Some(per_second),
            ..self
        }
    }
}
