//! Sends every command and every route as each kind of user, and looks at what became of the tags.
//!
//! A new command or route fails here until it has a [`Case`].

mod commands;
mod routes;

use std::collections::{BTreeMap, BTreeSet};
use std::time::{SystemTime, UNIX_EPOCH};

use serde_json::Value;
use testkit::Server;

use crate::teams::{BILLING, log_in};

/// The value of the tags that are no user's, and how their IDs begin.
const SECRET: &str = "777000111000";
const SECRET_DIGITS: &str = "777000111";

/// Every refusal for want of a right has these words, in any protocol.
const REFUSAL: &str = "may not";

/// One request of a command or a route.
///
/// `TAG` stands for a tag, which is also the field `f` of the hash `KEY`. `NOW` is the time.
struct Case {
    request: &'static str,
    effect: Effect,
    /// The options of the tag, where it is to exist.
    options: &'static str,
}

/// What a request does when it is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Effect {
    Nothing,
    Reads,
    Draws,
    Creates,
    /// It may also create the tag.
    Changes,
    Watches,
    /// It takes IDs that come from no tag.
    Generates,
    /// It concerns other users' connections or scripts.
    Administers,
}

/// A way to send a request as a user, or as nobody. It returns all that the node answered.
struct Way<'a> {
    name: &'static str,
    /// Whether every request can be sent so. Scripts and transactions take only some.
    takes_all: bool,
    send: &'a dyn Fn(Option<&str>, &str) -> String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TagState {
    Absent,
    Stored,
    /// The node can draw from it without the store, so only the answer shows a draw.
    Buffered,
}

/// One sending of a case, with a tag of its own.
struct Attempt<'a> {
    case: &'a Case,
    way: &'a Way<'a>,
    user: Option<&'static str>,
    /// The user's rights, as the configuration lists them.
    rights: &'static str,
    key: String,
    state: TagState,
}

const fn case(effect: Effect, request: &'static str) -> Case {
    Case {
        request,
        effect,
        options: "",
    }
}

impl Case {
    const fn on(self, options: &'static str) -> Self {
        Self { options, ..self }
    }

    fn names_a_tag(&self) -> bool {
        self.request.contains("TAG") || self.request.contains("KEY")
    }
}

/// Fails unless the cases are for exactly these commands or routes.
#[track_caller]
fn assert_complete(real: impl IntoIterator<Item = String>, cases: &[(&str, Case)]) {
    let real: BTreeSet<_> = real.into_iter().collect();
    let told: BTreeSet<_> = cases.iter().map(|(name, _)| name.to_string()).collect();
    let differing: Vec<_> = real.symmetric_difference(&told).collect();
    assert!(
        differing.is_empty(),
        "tests/access/walk must have a case for each command and route, and no other: {differing:?}"
    );
}

/// `slot` goes into each tag's name.
fn walk(server: &Server, cases: &[(&str, Case)], ways: &[Way<'_>], slot: &str) {
    let mut attempts = Vec::new();
    for (_, case) in cases {
        for way in ways {
            plan(case, way, slot, &mut attempts);
        }
    }
    let mut seeds: Vec<_> = attempts.iter().filter_map(Attempt::creation).collect();
    seeds.extend(attempts.iter().filter_map(Attempt::first_draw));
    seeds.push(format!("IDGEN.CREATE other:busy START {SECRET}"));
    seeds.push("IDGEN.SEG other:busy 500".into());
    for reply in log_in(server, "admin").pipeline(seeds) {
        assert!(!reply.is_error(), "{reply:?}");
    }

    let before = stored_tags(server);
    let answers: Vec<_> = attempts.iter().map(Attempt::send).collect();
    let after = stored_tags(server);

    let mut faults = Vec::new();
    let mut effective_ways = BTreeSet::new();
    for (attempt, answer) in attempts.iter().zip(&answers) {
        let has_moved = before.get(&attempt.tag()) != after.get(&attempt.tag());
        if has_moved {
            effective_ways.insert(attempt.way.name);
        }
        if let Err(fault) = attempt.judge(answer, has_moved) {
            let Attempt { user, state, .. } = attempt;
            let (request, way) = (attempt.request(), attempt.way.name);
            faults.push(format!(
                "{fault}: {request} ({way}, {user:?}, {state:?}): {answer:.300?}"
            ));
        }
    }
    faults.extend(answers_that_tell_presence(&attempts, &answers));
    assert!(
        faults.is_empty(),
        "{} faults:\n{}",
        faults.len(),
        faults.join("\n")
    );
    for way in ways.iter().filter(|way| !way.takes_all) {
        assert!(
            effective_ways.contains(way.name),
            "nothing works {}",
            way.name
        );
    }
    let named: BTreeSet<_> = attempts.iter().map(Attempt::tag).collect();
    for tag in after.keys() {
        assert!(
            before.contains_key(tag) || named.contains(tag),
            "{tag} was created"
        );
    }
}

fn plan<'a>(case: &'a Case, way: &'a Way<'a>, slot: &str, attempts: &mut Vec<Attempt<'a>>) {
    use TagState::*;
    let states: &[_] = match (case.names_a_tag(), way.takes_all) {
        (false, _) => &[Absent],
        (true, false) => &[Absent, Stored],
        (true, true) => &[Absent, Stored, Buffered],
    };
    let mut add = |user, rights, owner| {
        for &state in states {
            let key = format!("{owner}:{slot}{:05}", attempts.len());
            attempts.push(Attempt {
                case,
                way,
                user,
                rights,
                key,
                state,
            });
        }
    };
    for (user, rights) in BILLING {
        add(Some(user), rights, "billing");
    }
    let (user, all_rights) = BILLING[BILLING.len() - 1];
    add(Some(user), all_rights, "other");
    add(None, "", "other");
}

fn stored_tags(server: &Server) -> BTreeMap<String, Value> {
    let json = server.idgen.run("tags --json").success();
    let tags: Vec<Value> = serde_json::from_str(&json).unwrap();
    let by_name = |tag: Value| (tag["tag"].as_str().unwrap().into(), tag);
    tags.into_iter().map(by_name).collect()
}

/// A user must get the same answer about another's tag, whether that tag exists or not.
fn answers_that_tell_presence(attempts: &[Attempt<'_>], answers: &[String]) -> Vec<String> {
    let mut faults = Vec::new();
    for (index, attempt) in attempts.iter().enumerate() {
        if attempt.state != TagState::Absent && !attempt.is_own() {
            let general = |index: usize| answers[index].replace(&attempts[index].key, "KEY");
            let (this, previous) = (general(index), general(index - 1));
            if this != previous {
                faults.push(format!(
                    "{}: {this:?} is not {previous:?}",
                    attempt.request()
                ));
            }
        }
    }
    faults
}

impl Attempt<'_> {
    fn tag(&self) -> String {
        format!("{}:f", self.key)
    }

    fn is_own(&self) -> bool {
        self.key.starts_with("billing:")
    }

    fn creation(&self) -> Option<String> {
        let (tag, options) = (self.tag(), self.case.options);
        let start = if self.is_own() || !options.is_empty() {
            "1"
        } else {
            SECRET
        };
        (self.state != TagState::Absent)
            .then(|| format!("IDGEN.CREATE {tag} START {start} {options}"))
    }

    fn first_draw(&self) -> Option<String> {
        let has_buffer = self.state == TagState::Buffered && self.case.options != "GAPLESS";
        has_buffer.then(|| format!("IDGEN.SEG {}", self.tag()))
    }

    fn request(&self) -> String {
        let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap();
        let request = self
            .case
            .request
            .replace("NOW", &now.as_millis().to_string());
        request
            .replace("TAG", &self.tag())
            .replace("KEY", &self.key)
    }

    fn send(&self) -> String {
        (self.way.send)(self.user, &self.request())
    }

    /// Whether the user's rights allow what the request would do.
    fn is_allowed(&self) -> bool {
        let has = |right| self.rights.contains(right);
        let exists = self.state != TagState::Absent;
        match self.case.effect {
            Effect::Nothing => true,
            Effect::Administers => false,
            Effect::Generates => has("draw"),
            _ if !self.is_own() => false,
            Effect::Reads => true,
            Effect::Draws => has("draw") && (exists || has("create")),
            Effect::Creates => exists || has("create"),
            Effect::Changes if exists => has("change"),
            Effect::Changes => has("create"),
            Effect::Watches => has("draw") || has("change"),
        }
    }

    fn judge(&self, answer: &str, has_moved: bool) -> Result<(), &'static str> {
        let moves = match self.case.effect {
            Effect::Draws | Effect::Changes => true,
            Effect::Creates => self.state == TagState::Absent,
            Effect::Watches => self.state != TagState::Absent,
            _ => false,
        };
        let is_allowed = self.is_allowed();
        // The node refills a buffer when it likes.
        if has_moved && self.state != TagState::Buffered && !(moves && is_allowed) {
            return Err("the tag moved");
        }
        if answer.contains(SECRET_DIGITS) || answer.replace(&self.key, "").contains("other:") {
            return Err("another's tag was shown");
        }
        if !self.way.takes_all {
            return Ok(());
        }
        // An absent tag can be refused for other reasons too.
        let is_ordinary = !self.case.names_a_tag()
            || self.state != TagState::Absent
            || self.case.effect == Effect::Creates;
        let is_refused = match self.user {
            Some(_) => answer.contains(REFUSAL),
            None => answer.contains("NOAUTH") || answer.starts_with("401"),
        };
        match (is_allowed, is_refused) {
            (false, false) if is_ordinary => Err("it was not refused"),
            (true, true) if is_ordinary && self.user.is_some() => Err("it was refused"),
            (true, _) if is_ordinary && moves && self.state != TagState::Buffered && !has_moved => {
                Err("the case has no effect, and so shows nothing")
            }
            _ => Ok(()),
        }
    }
}
