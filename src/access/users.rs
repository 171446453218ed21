//! The users and passwords in force, which a reload replaces.
//!
//! 1. A password belongs to one user, or else is shared. A shared one gives all rights.
//! 2. A name that is not configured is checked against the shared passwords.
//! 3. Once a node has required a password it always does, even if its last user is removed.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Release};

use parking_lot::RwLock;
use ring::digest::{Digest, SHA256, digest};
use subtle::{ConditionallySelectable, ConstantTimeEq};

use super::User;
use crate::model::{Invalid, require};

const MAX_NAME_BYTES: usize = 64;

/// A configured user, with several passwords at once so that they can be rotated.
pub struct Account {
    pub user: User,
    pub passwords: Vec<String>,
}

/// The configured users and every password, checked against each other.
#[derive(Default)]
pub struct Accounts {
    users: Vec<Arc<User>>,
    passwords: Vec<Password>,
}

/// A password is kept as a digest, so that a comparison takes the same time whatever its length.
struct Password {
    digest: Digest,
    /// `None` for a shared one.
    owner: Option<Arc<User>>,
}

/// Who may log in now. With no accounts, anybody may.
#[derive(Default)]
pub struct Users {
    in_force: RwLock<InForce>,
    /// A connection compares this with its login's, and needs no lock to do so.
    version: AtomicU64,
}

#[derive(Default)]
struct InForce {
    accounts: Accounts,
    requires_password: bool,
}

/// The user that a caller has proved to be, as of one version of [`Users`].
#[derive(Clone)]
pub struct Login {
    user: Arc<User>,
    proof: Proof,
    version: u64,
}

#[derive(Clone, Copy)]
enum Proof {
    NoneNeeded,
    SharedPassword,
    OwnPassword(Digest),
}

impl Accounts {
    pub fn new(shared: &[String], accounts: Vec<Account>) -> Result<Self, Invalid> {
        let mut all = Self::default();
        for password in shared {
            all.add_password(password, None)?;
        }
        for Account { user, passwords } in accounts {
            check_name(user.name())?;
            require!(
                shared.is_empty() || user.name() != User::DEFAULT_NAME,
                "user 'default' is whoever gives a shared password; drop that user, or the shared \
                 password"
            );
            let user = Arc::new(user);
            for password in &passwords {
                all.add_password(password, Some(user.clone()))?;
            }
            all.users.push(user);
        }
        Ok(all)
    }

    pub fn named(&self, name: &[u8]) -> Option<&Arc<User>> {
        let mut users = self.users.iter();
        users.find(|user| user.name().as_bytes() == name)
    }

    fn add_password(&mut self, password: &str, owner: Option<Arc<User>>) -> Result<(), Invalid> {
        let digest = digest(&SHA256, password.as_bytes());
        if let Some(other) = self.find(&digest) {
            let describe = |owner: &Option<Arc<User>>| match owner {
                Some(user) => format!("a password of user '{}'", user.name()),
                None => "a shared password".into(),
            };
            require!(
                other.owner == owner,
                "{} is also {}; give each user its own",
                describe(&owner),
                describe(&other.owner)
            );
        }
        self.passwords.push(Password { digest, owner });
        Ok(())
    }

    /// Every password is compared, so that the time does not show which one matched.
    fn find(&self, attempt: &Digest) -> Option<&Password> {
        let mut found = u32::MAX;
        for (index, password) in (0..).zip(&self.passwords) {
            found.conditional_assign(&index, password.digest.as_ref().ct_eq(attempt.as_ref()));
        }
        self.passwords.get(found as usize)
    }
}

/// A name goes into logs and `CLIENT LIST` as one word, and HTTP's Basic scheme ends it at a colon.
fn check_name(name: &str) -> Result<(), Invalid> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.@".contains(&byte);
    require!(
        (1..=MAX_NAME_BYTES).contains(&name.len()) && name.bytes().all(is_allowed),
        "{name:?} cannot name a user; use 1 to {MAX_NAME_BYTES} ASCII letters, digits, or - _ . @"
    );
    Ok(())
}

impl Users {
    pub fn replace(&self, accounts: Accounts) {
        let mut in_force = self.in_force.write();
        in_force.requires_password |= !accounts.passwords.is_empty();
        in_force.accounts = accounts;
        self.version.fetch_add(1, Release);
    }

    /// The login of a caller who gives no password, if none is required.
    pub fn anonymous(&self) -> Option<Login> {
        let in_force = self.in_force.read();
        if in_force.requires_password {
            return None;
        }
        Some(self.login(User::unrestricted(), Proof::NoneNeeded))
    }

    /// Any attempt is accepted if no password is required.
    pub fn log_in(&self, name: &[u8], password: &[u8]) -> Option<Login> {
        let login = self.log_in_by_token(password)?;
        let fits_name = match login.proof {
            Proof::OwnPassword(_) => login.user.name().as_bytes() == name,
            Proof::NoneNeeded | Proof::SharedPassword => self.named(name).is_none(),
        };
        fits_name.then_some(login)
    }

    /// For a protocol that has no user names: the password selects its user.
    pub fn log_in_by_token(&self, password: &[u8]) -> Option<Login> {
        self.anonymous()
            .or_else(|| self.log_in_by_digest(digest(&SHA256, password)))
    }

    /// The configured user of that name.
    pub fn named(&self, name: &[u8]) -> Option<Arc<User>> {
        self.in_force.read().accounts.named(name).cloned()
    }

    /// Whether there has been no reload since the login.
    #[inline]
    pub fn is_current(&self, login: &Login) -> bool {
        self.version.load(Acquire) == login.version
    }

    /// The same login after a reload, unless its user or that user's password is gone. One by a
    /// shared password stays, so that all clients need not move to a new one at once.
    pub fn renew(&self, login: &Login) -> Option<Login> {
        match login.proof {
            Proof::NoneNeeded => self.anonymous(),
            Proof::SharedPassword => Some(self.login(login.user.clone(), login.proof)),
            Proof::OwnPassword(digest) => self
                .log_in_by_digest(digest)
                .filter(|renewed| matches!(renewed.proof, Proof::OwnPassword(_)))
                .filter(|renewed| renewed.user.name() == login.user.name()),
        }
    }

    fn log_in_by_digest(&self, digest: Digest) -> Option<Login> {
        let in_force = self.in_force.read();
        Some(match &in_force.accounts.find(&digest)?.owner {
            Some(user) => self.login(user.clone(), Proof::OwnPassword(digest)),
            None => self.login(User::unrestricted(), Proof::SharedPassword),
        })
    }

    /// A caller that has read the accounts must still hold their lock.
    fn login(&self, user: Arc<User>, proof: Proof) -> Login {
        Login {
            user,
            proof,
            version: self.version.load(Acquire),
        }
    }
}

impl Login {
    pub fn user(&self) -> Arc<User> {
        self.user.clone()
    }
}
