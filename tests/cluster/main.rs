//! Several nodes on real databases and etcd, through real faults.
//!
//! With `--nocapture`, the tests print what each fault cost the clients.

#![cfg(feature = "services")]

use testkit::{self as support, cluster as rig};

mod traffic;

/// Runs each function on every kind of deployment, or on those named.
macro_rules! on_backends {
    (@module $test:ident [$($name:ident: $backend:ident),*]) => {
        mod $test {$(
            #[test]
            fn $name() {
                super::$test(crate::rig::Backend::$backend);
            }
        )*}
    };
    ($($test:ident)*) => { on_backends!([postgres: Postgres, mariadb: MariaDb, etcd: Etcd] $($test)*); };
    ($backends:tt $($test:ident)*) => { $(on_backends!(@module $test $backends);)* };
}

mod balancer;
mod checker;
mod clocks;
mod failover;
mod faults;
mod refusals;
mod rows;
mod tags;
mod transactions;
mod workers;
