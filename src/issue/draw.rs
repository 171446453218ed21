//! Issuing IDs: from a tag, from a layout, and UUIDs.

use std::num::NonZeroU64;
use std::sync::Arc;

use smallvec::smallvec;

use super::{
    Cause, DrawRequest, Error, Fill, IdKind, Ids, Issuer, MaybeReady, Queueing, Retry, UuidBatch,
    UuidVersion,
};
use crate::access::Right;
use crate::model::{Run, Runs, Tag};
use crate::segment::{Drawn, PendingDraw, SegmentError};
use crate::snowflake::{Generator, RequestSize};

impl Issuer {
    /// The usual case of [`Self::draw`], and much the quickest: up to `wanted` IDs that a plain
    /// tag has in its buffer. A plain tag's counters are its IDs.
    #[inline]
    pub fn try_draw(&mut self, tag: &[u8], wanted: u64) -> Option<Run> {
        if !self.may_draw(tag) {
            return None;
        }
        let ids = self.node().segments.try_take(tag, wanted)?;
        self.count_issued(IdKind::Segment, ids.count);
        Some(ids)
    }

    /// As [`Self::try_draw`], for exactly `count` consecutive IDs.
    #[inline]
    pub fn try_draw_block(&mut self, tag: &[u8], count: NonZeroU64) -> Option<Run> {
        if !self.may_draw(tag) || self.is_jump(tag, count.get()) {
            return None;
        }
        let ids = self.node().segments.try_take_block(tag, count.get())?;
        self.count_issued(IdKind::Segment, ids.count);
        Some(ids)
    }

    #[inline]
    fn may_draw(&self, tag: &[u8]) -> bool {
        self.user().has(Right::Draw) && self.sees(tag)
    }

    /// IDs from a tag of any kind. A pending draw already has its place in the tag's queue,
    /// unless it [is a jump](Self::is_jump).
    #[inline]
    pub fn draw(
        &mut self,
        tag: &[u8],
        request: DrawRequest,
        queueing: Queueing,
    ) -> Result<MaybeReady<Ids>, Error> {
        self.check_draw(tag)?;
        match request.fill {
            Fill::Partial => check_count(request.count, u64::MAX)?,
            Fill::All => check_count(request.count, self.shared.settings.max_count)?,
            Fill::Consecutive if request.count == 0 => {
                return Err(Error::request(
                    "the increment must be at least 1: anything less could issue IDs twice",
                ));
            }
            Fill::Consecutive if self.is_jump(tag, request.count) => {
                return Ok(self.draw_jump(Tag::parse(tag)?, request));
            }
            // A block is two numbers, however many IDs it holds.
            Fill::Consecutive => {}
        }
        self.draw_checked(tag, request, queueing)
    }

    /// Whether a block is larger than the tag's `max_jump`.
    #[inline]
    pub fn is_jump(&self, tag: &[u8], count: u64) -> bool {
        self.node().segments.settings().is_jump(tag, count)
    }

    /// Only a new tag may begin with a jump, which is how some programs seed one.
    #[cold]
    fn draw_jump(&self, tag: Tag, request: DrawRequest) -> MaybeReady<Ids> {
        self.pending(|mut issuer| async move {
            let segments = &issuer.node().segments;
            if segments.exists_in_memory(tag.as_bytes()) || segments.read_row(&tag).await?.is_some()
            {
                segments.settings().check_block(&tag, request.count)?;
            }
            issuer
                .draw_checked(tag.as_bytes(), request, Queueing::Any)?
                .await
        })
    }

    #[inline]
    fn draw_checked(
        &mut self,
        tag: &[u8],
        asked: DrawRequest,
        queueing: Queueing,
    ) -> Result<MaybeReady<Ids>, Error> {
        let request = DrawRequest {
            creates: asked.creates && self.user().has(Right::Create),
            ..asked
        };
        match self.node().segments.draw(tag, request, queueing)? {
            Drawn::Now(counters) => {
                self.count_issued(IdKind::Segment, counters.count());
                Ok(MaybeReady::Ready(Ids::of_tag(counters)))
            }
            Drawn::Later(pending) => Ok(self.wait_for_lease(pending, asked)),
        }
    }

    #[cold]
    fn wait_for_lease(&self, pending: PendingDraw, asked: DrawRequest) -> MaybeReady<Ids> {
        self.queued(pending.rows(), |mut issuer| async move {
            let counters = issuer.node().segments.redeem(pending).await;
            if asked.creates
                && asked.at.is_none()
                && matches!(counters, Err(SegmentError::Unknown(_)))
            {
                issuer.check_right(Right::Create)?;
            }
            let ids = Ids::of_tag(counters?);
            issuer.count_issued(IdKind::Segment, ids.count());
            Ok(ids)
        })
    }

    /// What makes the snowflakes of the layout named, or of the default one.
    #[inline]
    pub fn generator(&self, layout: Option<&[u8]>) -> Result<&Arc<Generator>, Error> {
        Ok(self.node().snowflakes.generator(self.layout(layout)?)?)
    }

    /// Up to `wanted` snowflakes, if there are any at this instant.
    #[inline]
    pub fn try_snowflakes(
        &mut self,
        generator: &Generator,
        wanted: u64,
    ) -> Result<Option<Ids>, Error> {
        self.check_right(Right::Draw)?;
        let Some(run) = generator.try_take(wanted)? else {
            return Ok(None);
        };
        self.count_issued(IdKind::Snowflake, run.count);
        Ok(Some(Ids::of_layout(smallvec![run], generator.layout())))
    }

    /// Exactly `count` snowflakes.
    pub fn snowflakes(
        &mut self,
        generator: &Arc<Generator>,
        count: u64,
    ) -> Result<MaybeReady<Ids>, Error> {
        self.check_right(Right::Draw)?;
        check_count(
            count,
            generator.max_count().min(self.shared.settings.max_count),
        )?;
        let mut runs = Runs::new();
        let mut missing = count;
        if let Some(run) = generator.try_take(count)? {
            self.count_issued(IdKind::Snowflake, run.count);
            missing -= run.count;
            runs.push(run);
        }
        if missing == 0 {
            return Ok(MaybeReady::Ready(Ids::of_layout(runs, generator.layout())));
        }
        let generator = generator.clone();
        Ok(self.pending(|mut issuer| async move {
            let size = RequestSize::of(count, generator.layout());
            runs.extend(generator.take(missing, size).await?);
            issuer.count_issued(IdKind::Snowflake, missing);
            Ok(Ids::of_layout(runs, generator.layout()))
        }))
    }

    /// A batch of UUIDs for one request.
    pub fn uuids(&mut self, version: UuidVersion, count: u64) -> Result<UuidBatch, Error> {
        check_count(count, self.shared.settings.max_count)?;
        self.one_uuid_each(version, count)
    }

    /// One UUID for each of many requests, to which the limit on a batch does not apply.
    #[inline]
    pub fn one_uuid_each(
        &mut self,
        version: UuidVersion,
        requests: u64,
    ) -> Result<UuidBatch, Error> {
        self.check_right(Right::Draw)?;
        self.count_issued(IdKind::Uuid, requests);
        Ok(UuidBatch {
            node: self.shared.node.clone(),
            version,
            left: requests,
        })
    }
}

#[inline]
fn check_count(count: u64, most: u64) -> Result<(), Error> {
    if count == 0 {
        return Err(Error::request(format_args!("count is from 1 to {most}")));
    }
    if count > most {
        let reason = format_args!("count is at most {most}");
        return Err(Error::new(Cause::Limit, Retry::Never, reason));
    }
    Ok(())
}
