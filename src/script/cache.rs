//! The scripts that clients have sent, for `EVALSHA`.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::RwLock;

use super::{Script, ScriptError, Sha};

/// How many scripts are kept from `SCRIPT LOAD`, and how many from `EVAL`.
pub(super) const MAX_SCRIPTS: usize = 500;

/// A node's scripts. When it is full it forgets the oldest, and a client then gets `NOSCRIPT`.
#[derive(Default)]
pub struct ScriptCache {
    /// These are apart so that a client that builds a new script for each `EVAL` cannot push out
    /// the scripts that others have loaded.
    loaded: RwLock<Scripts>,
    evaluated: RwLock<Scripts>,
}

impl ScriptCache {
    /// The script of a `SCRIPT LOAD`.
    pub fn load(&self, source: &[u8]) -> Result<Arc<Script>, ScriptError> {
        find_or_add(&self.loaded, source)
    }

    /// The script of an `EVAL`.
    pub fn for_eval(&self, source: &[u8]) -> Result<Arc<Script>, ScriptError> {
        find_or_add(&self.evaluated, source)
    }

    /// The script with that digest, in hexadecimal of either case.
    pub fn get(&self, sha: &[u8]) -> Option<Arc<Script>> {
        let sha = Sha::parse(sha)?;
        if let Some(script) = self.loaded.read().by_sha.get(&sha) {
            return Some(script.clone());
        }
        self.evaluated.read().by_sha.get(&sha).cloned()
    }

    pub fn flush(&self) {
        *self.loaded.write() = Scripts::default();
        *self.evaluated.write() = Scripts::default();
    }
}

#[derive(Default)]
struct Scripts {
    by_sha: HashMap<Sha, Arc<Script>>,
    /// Saves a digest for each `EVAL`, which would cost more than the run.
    by_source: HashMap<Box<[u8]>, Arc<Script>>,
    oldest_first: VecDeque<Arc<Script>>,
}

impl Scripts {
    fn add(&mut self, script: &Arc<Script>) {
        if self.by_sha.insert(script.sha(), script.clone()).is_some() {
            return;
        }
        self.by_source
            .insert(script.source().into(), script.clone());
        self.oldest_first.push_back(script.clone());
        if self.oldest_first.len() > MAX_SCRIPTS
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.by_sha.remove(&oldest.sha());
            self.by_source.remove(oldest.source());
        }
    }
}

fn find_or_add(scripts: &RwLock<Scripts>, source: &[u8]) -> Result<Arc<Script>, ScriptError> {
    if let Some(script) = scripts.read().by_source.get(source) {
        return Ok(script.clone());
    }
    let script = Arc::new(Script::new(source)?);
    scripts.write().add(&script);
    Ok(script)
}
