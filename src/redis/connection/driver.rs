//! Carries out a [`Connection`]'s actions on a stream.

use std::future::poll_fn;
use std::io::{self, ErrorKind};
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, AsyncWrite};
use tokio_util::io::poll_read_buf;

use super::{Action, Connection};
use crate::redis::Session;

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
