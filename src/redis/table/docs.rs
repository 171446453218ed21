//! The table as `COMMAND DOCS`, `HELP` and the manual show it.

use super::{Command, Group};
use crate::resp::Value;

impl Command {
    /// One line of a command's `HELP`.
    pub fn help(&self) -> String {
        format!("{}: {}", self.usage(), self.summary)
    }

    pub fn docs(&self) -> Value {
        let group = match self.group {
            Group::Ids | Group::Options => "idgen",
            Group::Tags | Group::Refused => "generic",
            Group::Transactions => "transactions",
            Group::Scripts => "scripting",
            Group::Connection => "connection",
            Group::Server => "server",
            Group::Cluster => "cluster",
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
            let children = self
                .subcommands
                .iter()
                .map(|child| (child.name, child.docs()));
            docs.push(("subcommands", Value::map(children)));
        }
        Value::map(docs)
    }

    fn usage(&self) -> String {
        let name = self.name.replace('|', " ").to_uppercase();
        format!("{name} {}", self.syntax).trim_end().into()
    }
}

/// A syntax as the tree of arguments that Redis clients expect.
fn arguments(syntax: &str) -> Value {
    let mut arguments = Vec::new();
    // The pieces are outside and inside brackets by turns.
    for (index, piece) in syntax.split(['[', ']']).enumerate() {
        let words: Vec<_> = piece
            .split_whitespace()
            .filter(|word| *word != "...")
            .collect();
        let is_optional = index % 2 == 1;
        let mut flags = Vec::new();
        if is_optional {
            flags.push("optional");
        }
        if piece.trim_end().ends_with("...") {
            flags.push("multiple");
        }
        if is_optional {
            arguments.push(argument(&words, &flags));
        } else {
            arguments.extend(words.iter().map(|word| argument(&[word], &flags)));
        }
    }
    Value::Array(arguments)
}

/// One argument, which is a word or the words inside a pair of brackets.
fn argument(words: &[&str], flags: &[&'static str]) -> Value {
    let (name, kind, token, children) = match *words {
        [choice] if choice.contains('|') => (choice, "oneof", None, choice.split('|').collect()),
        [token] if token == token.to_uppercase() => (token, "pure-token", Some(token), vec![]),
        [name] => (name, "string", None, vec![]),
        [token, name] => (name, "string", Some(token), vec![]),
        _ => (words[0], "block", Some(words[0]), words[1..].to_vec()),
    };
    let mut fields = vec![("name", name.to_lowercase().into()), ("type", kind.into())];
    if let Some(token) = token {
        fields.push(("token", token.into()));
    }
    fields.push(("flags", Value::flags(flags.iter().copied())));
    if !children.is_empty() {
        let children = children.into_iter().map(|word| argument(&[word], &[]));
        fields.push(("arguments", Value::array(children)));
    }
    Value::map(fields)
}

#[cfg(test)]
mod tests {
    use std::fmt::Write;

    use super::*;
    use crate::redis::table::COMMANDS;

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
            (Group::Tags, "Tags as Redis keys"),
            (Group::Transactions, "Transactions"),
            (Group::Scripts, "Scripts"),
            (Group::Connection, "Connection"),
            (Group::Server, "Server"),
            (Group::Cluster, "Only on the cluster port"),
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
