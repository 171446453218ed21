//! Notices a warning from PostgreSQL.
//!
//! When its wait for a synchronous standby is cancelled, `COMMIT` succeeds with only a warning that
//! the standby may lack the transaction. sqlx does nothing with warnings but log them.

use std::cell::Cell;
use std::sync::LazyLock;

use tracing::instrument::WithSubscriber;
use tracing::{Dispatch, Event, Level, Subscriber};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::failure::Failure;
use super::pool::{Lane, Pool};

/// A warning that the server sent.
#[derive(Clone, Copy)]
pub struct Warning;

tokio::task_local! {
    static HEARD: Cell<Option<Warning>>;
}

struct Dispatchers {
    listener: Dispatch,
    /// While a process has only one dispatcher, tracing lets the first thread that logs a warning
    /// decide for good whether anybody wants them. With two, it asks both.
    _second: Dispatch,
}

static DISPATCHERS: LazyLock<Dispatchers> = LazyLock::new(|| {
    let warnings = Targets::new().with_target("sqlx::postgres::notice", Level::WARN);
    let listener = tracing_subscriber::registry().with(Listener).with(warnings);
    Dispatchers {
        listener: listener.into(),
        _second: tracing_subscriber::registry().with(LevelFilter::OFF).into(),
    }
});

struct Listener;

impl<S: Subscriber> Layer<S> for Listener {
    fn on_event(&self, _: &Event<'_>, _: Context<'_, S>) {
        HEARD.with(|heard| heard.set(Some(Warning)));
    }
}

/// The outcome of the exchange, and any warning that PostgreSQL sent during it.
pub async fn listen<T>(exchange: impl Future<Output = T>) -> (T, Option<Warning>) {
    let exchange = async {
        let outcome = exchange.with_subscriber(DISPATCHERS.listener.clone()).await;
        (outcome, HEARD.with(Cell::get))
    };
    HEARD.scope(Cell::new(None), exchange).await
}

/// Makes PostgreSQL send a harmless warning, and fails unless that is heard.
pub async fn check_hearing(pool: &Pool) -> Result<(), Failure> {
    let mut transaction = pool.begin(Lane::ReadTags).await?;
    // The server warns that there is already a transaction in progress.
    let (outcome, warning) = listen(transaction.execute("BEGIN", &[])).await;
    outcome?;
    transaction.release().await?;
    match warning {
        Some(Warning) => Ok(()),
        None => Err(Failure::Setup(
            "PostgreSQL's warnings do not reach idgen, so it could not tell that a commit was not \
             replicated; connect without a proxy that drops them, and build idgen without \
             tracing's max_level features"
                .into(),
        )),
    }
}
