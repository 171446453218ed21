//! What a handler is given: its request, and three ways to answer it.
//!
//! It may write to `out` at once, [`stream`](Call::stream) a long reply, or answer
//! [`later`](Call::later). Replies leave in the order of their requests whichever it does.

use std::collections::VecDeque;
use std::sync::Arc;

use futures_util::future::BoxFuture;

use super::error::Error;
use super::state::State;
use super::{Kind, Service};
use crate::model::Tag;
use crate::node::Node;
use crate::resp::{self, Replies, Request, Value};

/// The most identical commands that are answered as one.
const MOST_REPEATS: usize = 4096;

pub type Handled = Result<(), Error>;

/// Writes the next part of a reply each time that it is called.
pub type Body = Box<dyn FnMut(&mut Replies) -> Written + Send>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Written {
    All,
    Part,
}

/// A reply that has not been written in full.
pub enum Owed {
    Waiting(BoxFuture<'static, Body>),
    Ready(Body),
}

pub struct Call<'a> {
    pub request: Request<'a>,
    pub service: &'a Arc<Service>,
    pub state: &'a mut State,
    pub out: &'a mut Replies,
    pub owed: &'a mut VecDeque<Owed>,
    /// The input from this request on, and the request's length in it.
    pub input: &'a [u8],
    pub length: usize,
    /// How many copies of the request the answer, or the error, stands for.
    pub copies: u64,
}

impl<'a> Call<'a> {
    pub fn node(&self) -> &'a Node {
        &self.service.node
    }

    /// An argument that the command's arity guarantees.
    pub fn word(&self, index: usize) -> &'a [u8] {
        self.request.get(index).unwrap_or_default()
    }

    pub fn tag(&self, index: usize) -> Result<Tag, Error> {
        Ok(Tag::parse(self.word(index))?)
    }

    /// Takes on the identical requests that follow this one, and returns how many there are in all.
    #[inline]
    pub fn take_repeats(&mut self) -> u64 {
        self.copies = resp::repeats(self.input, self.length, MOST_REPEATS) as u64;
        self.copies
    }

    pub fn count_issued(&mut self, kind: Kind, count: u64) {
        self.state.issued[kind as usize] += count;
    }

    pub fn reply(&mut self, value: impl Into<Value>) -> Handled {
        value.into().write(self.out);
        Ok(())
    }

    /// Allocates only if the reply cannot be finished here and now.
    #[inline]
    pub fn stream(
        &mut self,
        mut body: impl FnMut(&mut Replies) -> Written + Send + 'static,
    ) -> Handled {
        if !self.owed.is_empty() || body(self.out) == Written::Part {
            self.owed.push_back(Owed::Ready(Box::new(body)));
        }
        Ok(())
    }

    pub fn stream_later(
        &mut self,
        body: impl Future<Output = Result<Body, Error>> + Send + 'static,
    ) -> Handled {
        let copies = self.copies;
        let body = async move {
            body.await
                .unwrap_or_else(|error| Box::new(errors(error, copies)))
        };
        self.owed.push_back(Owed::Waiting(Box::pin(body)));
        Ok(())
    }

    /// Answers with what `work` comes to. It begins when every earlier reply has been written.
    pub fn later<F, T>(&mut self, work: impl FnOnce(Arc<Service>) -> F) -> Handled
    where
        F: Future<Output = Result<T, Error>> + Send + 'static,
        T: Into<Value>,
    {
        let work = work(self.service.clone());
        self.stream_later(async move {
            let value = work.await?.into();
            let body = move |out: &mut Replies| {
                value.write(out);
                Written::All
            };
            Ok(Box::new(body) as Body)
        })
    }
}

/// The same error for each of `copies` requests.
pub fn errors(error: Error, mut copies: u64) -> impl FnMut(&mut Replies) -> Written + Send {
    move |out| {
        while copies > 0 {
            if out.is_full() {
                return Written::Part;
            }
            error.write(out);
            copies -= 1;
        }
        Written::All
    }
}

pub fn integer(word: &[u8]) -> Result<i64, Error> {
    resp::integer(word).ok_or_else(Error::not_an_integer)
}

/// A keyword, for comparing in any letter case.
pub fn upper(word: &[u8]) -> String {
    shown(word).to_ascii_uppercase()
}

/// As much of a client's word as an error may quote.
pub fn shown(word: &[u8]) -> String {
    String::from_utf8_lossy(&word[..word.len().min(128)]).into_owned()
}
