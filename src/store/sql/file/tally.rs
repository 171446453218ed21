//! The small file beside a SQLite database that remembers how far the database had come.
//!
//! Its name begins with a dot, so that a backup of `ids.db*` does not take it back in time too.

use std::fs::{File, Metadata, TryLockError};
use std::io::{self, ErrorKind, Read, Seek};
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt, fchown};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::OpenFile;
use crate::model::Token;
use crate::store::sql::failure::Failure;

/// How many milliseconds to wait for a process that was paused while it held the file's lock.
const LOCK_WAIT_MS: u32 = 2000;

/// What the database is known to have reached. After a power cut it may say less, but never more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    pub run: Token,
    /// The most commits that the database has had.
    pub commits: u64,
    /// The most commits that its main file has had, without the log.
    pub checkpointed: u64,
}

impl Tally {
    fn parse(text: &str) -> Option<Self> {
        let mut words = text.split_whitespace();
        Some(Self {
            run: words.next()?.parse().ok()?,
            commits: words.next()?.parse().ok()?,
            checkpointed: words.next()?.parse().ok()?,
        })
    }

    fn read_from(mut file: &File) -> io::Result<Option<Self>> {
        let mut bytes = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut bytes)?;
        Ok(Self::parse(&String::from_utf8_lossy(&bytes)))
    }

    /// The length never changes, so a write in place leaves the whole of one tally or another.
    fn write_to(&self, file: &File) -> io::Result<()> {
        let text = format!(
            "{} {:20} {:20}\n",
            self.run, self.commits, self.checkpointed
        );
        file.write_all_at(text.as_bytes(), 0)
    }
}

/// Where a database's [`Tally`] is kept. Any number of processes may share it.
#[derive(Clone)]
pub struct TallyFile {
    path: PathBuf,
    database: OpenFile,
    kept: KeptOpen,
}

/// The tally's file stays open, so that a process without a free descriptor can still commit.
#[derive(Clone, Default)]
pub struct KeptOpen(Arc<Mutex<Option<File>>>);

impl TallyFile {
    pub fn beside(database: &OpenFile, kept: &KeptOpen) -> Self {
        let name = database.real_path.file_name().unwrap_or_default();
        let name = format!(".{}-commits", name.display());
        Self {
            path: database.real_path.with_file_name(name),
            database: database.clone(),
            kept: kept.clone(),
        }
    }

    /// `None` if the file is missing or damaged.
    pub async fn read(&self) -> Result<Option<Tally>, Failure> {
        // The file is in the kernel's cache, so this is far quicker than to wake another thread.
        if let Some(mut kept) = self.kept.0.try_lock()
            && let Ok(Some(file)) = self.open(&mut kept)
            && file.try_lock_shared().is_ok()
            && let (Ok(tally), Ok(())) = (Tally::read_from(file), file.unlock())
        {
            return Ok(tally);
        }
        self.off_thread(|this| this.while_locked(Tally::read_from))
            .await
    }

    /// Writes a new tally durably, since its absence after a power cut would be a false alarm.
    pub async fn replace(&self, tally: Tally) -> Result<(), Failure> {
        self.off_thread(move |this| {
            let database = &this.database.metadata;
            let file = File::options()
                .write(true)
                .create(true)
                .truncate(false)
                .mode(0o600)
                .open(&this.path)?;
            // As SQLite does with its own files, so that a command run by root locks nobody out.
            // Others may lack the right to do this, and then have no need to.
            let _ = fchown(&file, Some(database.uid()), Some(database.gid()));
            let _ = file.set_permissions(database.permissions());
            wait_for_lock(&file)?;
            tally.write_to(&file)?;
            file.unlock()?;
            file.sync_all()?;
            File::open(this.path.with_file_name("."))?.sync_all()
        })
        .await
    }

    /// Raises the counts of a tally that exists. It is left to the kernel to make that durable.
    pub async fn raise(&self, commits: u64, checkpointed: u64) -> Result<(), Failure> {
        let raise = move |file: &File| {
            let Some(mut tally) = Tally::read_from(file)? else {
                return Ok(None);
            };
            tally.commits = tally.commits.max(commits);
            tally.checkpointed = tally.checkpointed.max(checkpointed);
            tally.write_to(file).map(Some)
        };
        self.off_thread(move |this| this.while_locked(raise))
            .await?;
        Ok(())
    }

    /// Runs `work` on the file, unless it is missing.
    fn while_locked<T>(
        &self,
        work: impl FnOnce(&File) -> io::Result<Option<T>>,
    ) -> io::Result<Option<T>> {
        let mut kept = self.kept.0.lock();
        let Some(file) = self.open(&mut kept)? else {
            return Ok(None);
        };
        wait_for_lock(file)?;
        let outcome = work(file);
        file.unlock()?;
        outcome
    }

    /// The file that the path leads to now, if any.
    fn open<'a>(&self, kept: &'a mut Option<File>) -> io::Result<Option<&'a File>> {
        let inode = |file: Metadata| (file.dev(), file.ino());
        let present = match self.path.metadata() {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            found => inode(found?),
        };
        let held = kept.as_ref().map(File::metadata).transpose()?;
        if held.map(inode) != Some(present) {
            *kept = Some(File::options().read(true).write(true).open(&self.path)?);
        }
        Ok(kept.as_ref())
    }

    /// A slow disk must not stall the thread that serves buffered IDs.
    async fn off_thread<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Self) -> io::Result<T> + Send + 'static,
    ) -> Result<T, Failure> {
        let this = self.clone();
        let outcome = tokio::task::spawn_blocking(move || work(&this)).await;
        let outcome = outcome.unwrap_or_else(|cancelled| Err(io::Error::other(cancelled)));
        outcome.map_err(|error| {
            let why = format!("cannot update {} ({error})", self.path.display());
            if error.kind() == ErrorKind::PermissionDenied {
                Failure::Setup(format!(
                    "{why}; let this user write to the file and to its folder"
                ))
            } else {
                Failure::Unavailable(why)
            }
        })
    }
}

fn wait_for_lock(file: &File) -> io::Result<()> {
    for _ in 0..LOCK_WAIT_MS {
        match file.try_lock() {
            Ok(()) => return Ok(()),
            Err(TryLockError::Error(error)) => return Err(error),
            Err(TryLockError::WouldBlock) => std::thread::sleep(Duration::from_millis(1)),
        }
    }
    Err(io::Error::other("another process keeps it locked"))
}
