//! The table as `COMMAND` and the manual show it.

use super::{COMMANDS, Command, Group, Mode, named};
use crate::redis::call::{Call, Handled};
use crate::resp::Value;

pub fn count(call: &mut Call<'_>) -> Handled {
    call.reply(COMMANDS.len() as u64)
}

pub fn info(call: &mut Call<'_>) -> Handled {
    call.reply(Value::array(
        asked_for(call)
            .into_iter()
            .map(|command| command.map(Command::info)),
    ))
}

pub fn docs(call: &mut Call<'_>) -> Handled {
    call.reply(Value::map(
        asked_for(call)
            .into_iter()
            .flatten()
            .map(|command| (command.name, command.docs())),
    ))
}

pub fn help(call: &mut Call<'_>) -> Handled {
    let children = named(call.word(0)).map_or(&[][..], |command| command.subcommands);
    call.reply(Value::array(
        children
            .iter()
            .map(|child| format!("{}: {}", child.usage(), child.summary)),
    ))
}

fn asked_for(call: &Call<'_>) -> Vec<Option<&'static Command>> {
    if call.request.len() <= 2 {
        return COMMANDS.iter().map(Some).collect();
    }
    let all = || {
        COMMANDS
            .iter()
            .chain(COMMANDS.iter().flat_map(|command| command.subcommands))
    };
    call.request
        .from(2)
        .map(|name| all().find(|command| command.name.as_bytes().eq_ignore_ascii_case(name)))
        .collect()
}

impl Command {
    fn usage(&self) -> String {
        format!(
            "{} {}",
            self.name.replace('|', " ").to_uppercase(),
            self.syntax
        )
        .trim_end()
        .into()
    }

    fn info(&self) -> Value {
        // Whatever issues IDs is a write, so that no client caches its reply or sends it to a replica.
        let reads = [
            "get",
            "mget",
            "exists",
            "type",
            "scan",
            "keys",
            "dbsize",
            "ttl",
            "pttl",
            "idgen.info",
            "idgen.decode",
            "idgen.range",
        ];
        let flag = match self.group {
            _ if reads.contains(&self.name) => "readonly",
            Group::Ids | Group::Options | Group::Keys | Group::Refused => "write",
            Group::Transactions | Group::Connection | Group::Server => "stale",
        };
        let flags = [
            Some(flag),
            (self.mode != Mode::Plain).then_some("fast"),
            self.before_auth.then_some("no_auth"),
        ];
        let keys: [i64; 3] = match self.syntax {
            "tag ..." => [1, -1, 1],
            syntax if syntax.starts_with("tag") => [1, 1, 1],
            _ => [0; 3],
        };
        let flags = Value::Set(flags.into_iter().flatten().map(Value::Status).collect());
        let mut info = vec![self.name.into(), i64::from(self.arity).into(), flags];
        info.extend(keys.map(Value::from));
        info.extend([const { Value::Set(Vec::new()) }; 3]);
        info.push(Value::array(self.subcommands.iter().map(Self::info)));
        Value::Array(info)
    }

    fn docs(&self) -> Value {
        let group = match self.group {
            Group::Ids | Group::Options => "idgen",
            Group::Keys | Group::Refused => "generic",
            Group::Transactions => "transactions",
            Group::Connection => "connection",
            Group::Server => "server",
        };
        let mut docs = vec![
            ("summary", self.summary.into()),
            ("since", "0.1.0".into()),
            ("group", group.into()),
        ];
        if !self.syntax.is_empty() {
            docs.push(("arguments", arguments(self.syntax)));
        }
        if !self.subcommands.is_empty() {
            docs.push((
                "subcommands",
                Value::map(
                    self.subcommands
                        .iter()
                        .map(|child| (child.name, child.docs())),
                ),
            ));
        }
        Value::map(docs)
    }
}

/// A syntax as the tree of arguments that Redis clients expect.
fn arguments(syntax: &str) -> Value {
    let mut pieces = syntax.split('[');
    let required = pieces.next().unwrap_or_default();
    let optional = pieces.filter_map(|piece| piece.split_once(']'));
    let words = |text: &str| {
        let repeats = text.trim_end().ends_with("...");
        let words = text.split_whitespace().filter(|word| *word != "...");
        words
            .map(|word| argument(&[word], false, repeats))
            .collect::<Vec<_>>()
    };
    let mut arguments = words(required);
    for (inside, after) in optional {
        let inside_words: Vec<_> = inside.split(' ').filter(|word| *word != "...").collect();
        arguments.push(argument(&inside_words, true, inside.ends_with("...")));
        arguments.extend(words(after));
    }
    Value::Array(arguments)
}

fn argument(words: &[&str], optional: bool, repeats: bool) -> Value {
    let nested = |words: &mut dyn Iterator<Item = &str>| {
        Value::array(words.map(|word| argument(&[word], false, false)))
    };
    let (name, kind, token, children) = match *words {
        [choice] if choice.contains('|') => {
            (choice, "oneof", None, Some(nested(&mut choice.split('|'))))
        }
        [token] if token == token.to_uppercase() => (token, "pure-token", Some(token), None),
        [name] => (name, "string", None, None),
        [token, name] => (name, "string", Some(token), None),
        _ => (
            words[0],
            "block",
            Some(words[0]),
            Some(nested(&mut words[1..].iter().copied())),
        ),
    };
    let flags = [
        optional.then_some("optional"),
        repeats.then_some("multiple"),
    ]
    .into_iter()
    .flatten();
    let mut fields = vec![("name", name.to_lowercase().into()), ("type", kind.into())];
    fields.extend(token.map(|token| ("token", token.into())));
    fields.push(("flags", Value::Set(flags.map(Value::Status).collect())));
    fields.extend(children.map(|children| ("arguments", children)));
    Value::map(fields)
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;

    fn leaves(command: &Command) -> &[Command] {
        if command.subcommands.is_empty() {
            std::slice::from_ref(command)
        } else {
            command.subcommands
        }
    }

    fn reference() -> String {
        let headings = [
            (Group::Ids, "IDs"),
            (Group::Options, "Options of tags"),
            (Group::Keys, "Tags as Redis keys"),
            (Group::Transactions, "Transactions"),
            (Group::Connection, "Connection"),
            (Group::Server, "Server"),
            (Group::Refused, "Refused"),
        ];
        let mut page = String::new();
        for (group, heading) in headings {
            let _ = write!(page, "### {heading}\n\n| command | reply |\n|---|---|\n");
            for command in COMMANDS
                .iter()
                .filter(|command| command.group == group)
                .flat_map(leaves)
            {
                let _ = writeln!(
                    page,
                    "| `{}` | {} |",
                    command.usage().replace('|', "\\|"),
                    command.summary
                );
            }
            page.push('\n');
        }
        page
    }

    #[test]
    fn the_manual_holds_the_reference() {
        let (page, reference) = (include_str!("../../../docs/commands.md"), reference());
        assert!(
            page.contains(&reference),
            "docs/commands.md must hold this:\n\n{reference}"
        );
    }
}
