//! Notices a warning from PostgreSQL.
//!
//! When its wait for a synchronous standby is cancelled, `COMMIT` succeeds with only a warning that
//! the standby may lack the transaction. sqlx does nothing with warnings but log them.

use std::cell::Cell;
use std::sync::LazyLock;

use tracing::instrument::WithSubscriber;
use tracing::{Dispatch, Event, Level, Subscriber};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

tokio::task_local! {
    static WARNED: Cell<bool>;
}

static LISTENER: LazyLock<Dispatch> = LazyLock::new(|| {
    let warnings = Targets::new().with_target("sqlx::postgres::notice", Level::WARN);
    tracing_subscriber::registry()
        .with(Listener)
        .with(warnings)
        .into()
});

struct Listener;

impl<S: Subscriber> Layer<S> for Listener {
    fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
        WARNED.with(|warned| warned.set(true));
    }
}

/// The outcome of the exchange, and whether the server sent a warning during it.
pub async fn listen<T>(exchange: impl Future<Output = T>) -> (T, bool) {
    let exchange = async {
        (
            exchange.with_subscriber(LISTENER.clone()).await,
            WARNED.with(Cell::get),
        )
    };
    WARNED.scope(Cell::new(false), exchange).await
}
