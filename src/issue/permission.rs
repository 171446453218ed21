//! What an issuer's user may reach. Every method that takes a tag or gives an ID begins here.
//!
//! Whether a change creates a tag or alters one shows only in the locked row. So the issuer sends
//! its [`Actor`] along with the change, and the commit asks for the right that it needs.

use std::sync::Arc;

use super::{Error, Issuer};
use crate::access::{Actor, Right, User};
use crate::model::Tag;

impl Issuer {
    /// A new handle, which acts as `user`. The address goes into the record of changes.
    pub fn acting_as(&self, user: Arc<User>, address: &str) -> Self {
        let address = address.into();
        Self::sharing(self.shared.clone(), Arc::new(Actor { user, address }))
    }

    /// Acts as `user` from now on. The handle's transactions stay in order.
    pub fn become_user(&mut self, user: Arc<User>) {
        let address = self.actor.address.clone();
        self.actor = Arc::new(Actor { user, address });
    }

    #[inline]
    pub fn user(&self) -> &User {
        &self.actor.user
    }

    /// Whether the user may read the tag, and so find it in a list.
    #[inline]
    pub fn sees(&self, tag: &[u8]) -> bool {
        self.user().has_tag(tag)
    }

    #[inline]
    pub(super) fn check_tag(&self, tag: &[u8]) -> Result<(), Error> {
        if self.sees(tag) {
            return Ok(());
        }
        Ok(self.user().require_tag(&Tag::parse(tag)?)?)
    }

    #[inline]
    pub(super) fn check_draw(&self, tag: &[u8]) -> Result<(), Error> {
        self.check_tag(tag)?;
        self.check_right(Right::Draw)
    }

    #[inline]
    pub(super) fn check_right(&self, right: Right) -> Result<(), Error> {
        Ok(self.user().require(right)?)
    }
}
