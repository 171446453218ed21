//! Upgrading from the released build, and going back to it.
//!
//! The suite opens the stores in `fixtures/`. What needs the released build itself is left to
//! `tests/upgrade/run`.
#![cfg(feature = "services")]

/// Makes a test of each function for each kind of store.
macro_rules! on_every_store {
    ($(#[$attribute:meta])* $test:ident) => {
        on_every_store!(@each $test [$(#[$attribute])*]
            sqlite: Sqlite, postgres: Postgres, mariadb: MariaDb, etcd: Etcd);
    };
    (@each $test:ident $attributes:tt $($name:ident: $kind:ident),*) => {
        mod $test {
            $(on_every_store!(@one $test $attributes $name $kind);)*
        }
    };
    (@one $test:ident [$($attribute:tt)*] $name:ident $kind:ident) => {
        #[test]
        $($attribute)*
        fn $name() {
            super::$test(crate::store::Kind::$kind);
        }
    };
}

mod fixture;
mod formats;
mod making;
mod opening;
mod rolling;
mod store;
