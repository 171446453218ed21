//! Carries out a [`Connection`]'s actions on a stream.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::io::poll_read_buf;

use super::{Action, Connection};
use crate::redis::Session;

/// A connection that is closing ends after this much silence, or else at the limit.
const QUIET: Duration = Duration::from_millis(100);
const CLOSING_LIMIT: Duration = Duration::from_secs(2);

/// Serves the session until it ends, and returns the last bytes that the client is owed.
pub async fn serve(
    stream: &mut (impl AsyncRead + AsyncWrite + Unpin),
    session: Session,
) -> io::Result<Vec<u8>> {
    let mut connection = Connection::new(session);
    while poll_fn(|cx| poll_turn(Pin::new(stream), &mut connection, cx)).await? == Action::Yield {
        tokio::task::yield_now().await;
    }
    Ok(connection.into_unsent())
}

/// Ready when the connection is to yield or to close.
fn poll_turn(
    mut stream: Pin<&mut (impl AsyncRead + AsyncWrite)>,
    connection: &mut Connection,
    cx: &mut Context<'_>,
) -> Poll<io::Result<Action>> {
    loop {
        match connection.next_action(cx) {
            Action::Read => {
                let read = poll_read_buf(stream.as_mut(), cx, &mut connection.read_buffer());
                match read {
                    // A TLS client that closes without saying so is still owed its replies.
                    Poll::Ready(Err(error)) if error.kind() == ErrorKind::UnexpectedEof => {
                        connection.on_read(0);
                    }
                    Poll::Ready(bytes) => connection.on_read(bytes?),
                    Poll::Pending => connection.on_read_blocked(),
                }
            }
            Action::Write => match stream.as_mut().poll_write(cx, connection.unsent())? {
                Poll::Ready(0) => return Poll::Ready(Err(ErrorKind::WriteZero.into())),
                Poll::Ready(bytes) => connection.on_written(bytes),
                Poll::Pending => connection.on_write_blocked(),
            },
            Action::Flush => match stream.as_mut().poll_flush(cx)? {
                Poll::Ready(()) => connection.on_flushed(),
                Poll::Pending => connection.on_write_blocked(),
            },
            Action::Wait => return Poll::Pending,
            action @ (Action::Yield | Action::Close) => return Poll::Ready(Ok(action)),
        }
    }
}

/// Input is read and thrown away throughout: the client may be stuck in a write, and closing a
/// socket that has unread input resets it, which can destroy replies on their way.
pub async fn close(stream: impl AsyncRead + AsyncWrite, last_bytes: Vec<u8>) -> io::Result<()> {
    let (mut reader, mut writer) = tokio::io::split(stream);
    let all_sent = AtomicBool::new(false);
    let send = async {
        writer.write_all(&last_bytes).await?;
        all_sent.store(true, Relaxed);
        writer.shutdown().await
    };
    let discard = async {
        let mut unwanted = vec![0; 16 * 1024];
        loop {
            match timeout(QUIET, reader.read(&mut unwanted)).await {
                Ok(Ok(1..)) => {}
                Err(_silence) if !all_sent.load(Relaxed) => {}
                _ => return Ok(()),
            }
        }
    };
    timeout(CLOSING_LIMIT, async { tokio::try_join!(send, discard) }).await??;
    Ok(())
}
