//! Tells a SQLite file from a copy of it, and from an older state of itself.

mod history;
mod tally;

use std::fs::{self, Metadata};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

pub use self::history::{History, Step};
use super::origin;
use crate::store::Origin;

/// The file that a connection has open, which its path may no longer lead to.
#[derive(Clone)]
pub struct OpenFile {
    /// As the URL gives it.
    path: PathBuf,
    /// Without symbolic links. SQLite keeps its log beside this.
    real_path: PathBuf,
    /// As it was when the file was opened.
    metadata: Metadata,
}

impl OpenFile {
    /// Call this before opening, so that a file which is replaced meanwhile counts as replaced.
    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self {
            path: path.into(),
            real_path: path.canonicalize()?,
            metadata: path.metadata()?,
        })
    }

    pub fn is_replaced(&self) -> bool {
        self.present_metadata().is_none()
    }

    /// What the file system says of the file now, if its path still leads to it.
    fn present_metadata(&self) -> Option<Metadata> {
        let inode = |file: &Metadata| (file.dev(), file.ino());
        fs::metadata(&self.path)
            .ok()
            .filter(|present| inode(present) == inode(&self.metadata))
    }

    /// An inode alone will not do: a copy can get a deleted file's, and the file systems that keep
    /// no time of birth often make up their inodes anew at each mount.
    pub fn origin(&self) -> Origin {
        let born = self.metadata.created().ok();
        match born.and_then(|born| born.duration_since(UNIX_EPOCH).ok()) {
            Some(born) => {
                let file = format!("{}/{}", self.metadata.ino(), born.as_nanos());
                Origin::default().with(origin::FILE, file)
            }
            None => Origin::default(),
        }
    }
}
