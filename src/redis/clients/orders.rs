//! How the rest of the server tells a connection to close.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::task::Context;

use futures_util::task::AtomicWaker;

/// A way in which a connection is to close.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Order {
    /// Answer what has been received, and close.
    Drain,
    /// Drop the input, of which there is too much, and close.
    Evict,
    /// Close without a word.
    Kill,
}

/// The orders that one connection has been given. None is ever taken back.
#[derive(Default)]
pub struct Orders {
    drain: AtomicBool,
    evict: AtomicBool,
    kill: AtomicBool,
    waker: AtomicWaker,
}

impl Orders {
    pub fn give(&self, order: Order) {
        match order {
            Order::Drain => self.drain.store(true, Release),
            Order::Evict => self.evict.store(true, Release),
            Order::Kill => self.kill.store(true, Release),
        }
        self.waker.wake();
    }

    /// The most urgent order so far. The task is woken when another is given.
    pub fn poll(&self, cx: &Context<'_>) -> Option<Order> {
        self.waker.register(cx.waker());
        if self.kill.load(Acquire) {
            Some(Order::Kill)
        } else if self.evict.load(Acquire) {
            Some(Order::Evict)
        } else if self.drain.load(Acquire) {
            Some(Order::Drain)
        } else {
            None
        }
    }
}
