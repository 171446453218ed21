//! `COMMAND`, and the `HELP` of every command that has subcommands.

use crate::redis::call::{Call, Handled};
use crate::redis::error::Error;
use crate::redis::table::{self, COMMANDS, Command, InTransaction};
use crate::resp::Value;

pub fn count(call: &mut Call<'_>) -> Handled {
    call.reply(COMMANDS.len() as u64)
}

pub fn info(call: &mut Call<'_>) -> Handled {
    let commands = asked_for(call).into_iter();
    call.reply(Value::array(
        commands.map(|command| command.map(Command::info)),
    ))
}

pub fn docs(call: &mut Call<'_>) -> Handled {
    let commands = asked_for(call).into_iter().flatten();
    call.reply(Value::map(
        commands.map(|command| (command.name, command.docs())),
    ))
}

/// The errors are Redis's, word for word, since clients look for them.
pub fn getkeys(call: &mut Call<'_>) -> Handled {
    let words = call.request.from(2);
    let command = table::named(call.word(2));
    let command = command.ok_or_else(|| Error::request("Invalid command specified"))?;
    if !command.takes(words.len()) {
        let message = "Invalid number of arguments specified for command";
        return Err(Error::request(message));
    }
    let keys: Vec<_> = command.keys_in(words).collect();
    if keys.is_empty() && !matches!(command.in_transaction, InTransaction::Script) {
        return Err(Error::request("The command has no key arguments"));
    }
    let out = call.out();
    out.array(keys.len());
    for key in keys {
        out.bulk(key);
    }
    Ok(())
}

pub fn help(call: &mut Call<'_>) -> Handled {
    let subcommands = table::named(call.word(0)).map_or(&[][..], |command| command.subcommands);
    call.reply(Value::array(subcommands.iter().map(Command::help)))
}

/// The commands that the request names, or else all of them. An unknown one is `None`.
fn asked_for(call: &Call<'_>) -> Vec<Option<&'static Command>> {
    if call.request.len() <= 2 {
        return COMMANDS.iter().map(Some).collect();
    }
    let find = |name: &[u8]| {
        let subcommands = COMMANDS.iter().flat_map(|command| command.subcommands);
        let mut all = COMMANDS.iter().chain(subcommands);
        all.find(|command| command.name.as_bytes().eq_ignore_ascii_case(name))
    };
    call.request.from(2).map(find).collect()
}
