//! Builds the interpreter: the hook that meters it, and what `sandbox.lua` needs from Rust.

use std::cell::RefCell;
use std::rc::Rc;

use bstr::BString;
use mlua::{Function, HookTriggers, Lua, LuaOptions, StdLib, Table, Value, VmState};

use super::limits::{self, Limit, Meter};
use super::{Sha, command};

/// A new interpreter, and the function that runs scripts in it.
pub(super) fn interpreter(meter: &Rc<RefCell<Meter>>) -> mlua::Result<(Lua, Function)> {
    let libraries = StdLib::MATH | StdLib::STRING | StdLib::TABLE;
    let lua = Lua::new_with(libraries, LuaOptions::new())?;
    let host = lua.create_table()?;
    add_limits(&lua, &host, meter)?;
    add_functions(&lua, &host)?;
    let sandbox = lua.load(include_str!("sandbox.lua")).set_name("=sandbox");
    let run = sandbox.call(host)?;

    let meter = meter.clone();
    let triggers = HookTriggers::new().every_nth_instruction(limits::INSTRUCTIONS_PER_READING);
    lua.set_global_hook(triggers, move |lua, _| {
        raise(meter.borrow_mut().read(lua.used_memory()))?;
        Ok(VmState::Continue)
    })?;
    Ok((lua, run))
}

fn raise(result: Result<(), Limit>) -> mlua::Result<()> {
    result.map_err(mlua::Error::external)
}

fn add_limits(lua: &Lua, host: &Table, meter: &Rc<RefCell<Meter>>) -> mlua::Result<()> {
    host.set("MAX_STRING_BYTES", limits::MAX_STRING_BYTES)?;
    host.set("MAX_LIST_ITEMS", limits::MAX_LIST_ITEMS)?;
    for (name, limit) in [("stop_string", Limit::String), ("stop_list", Limit::List)] {
        let meter = meter.clone();
        let stop = move |_: &Lua, ()| raise(meter.borrow_mut().stop(limit));
        host.set(name, lua.create_function(stop)?)?;
    }

    let shared = meter.clone();
    let is_stopped = move |_: &Lua, ()| Ok(shared.borrow_mut().check().is_err());
    host.set("is_stopped", lua.create_function(is_stopped)?)?;

    let shared = meter.clone();
    let check_pattern = move |lua: &Lua, (pattern, subject_bytes): (BString, usize)| {
        if !limits::pattern_is_quick(&pattern, subject_bytes) {
            return raise(shared.borrow_mut().stop(Limit::Pattern));
        }
        raise(shared.borrow_mut().read(lua.used_memory()))
    };
    host.set("check_pattern", lua.create_function(check_pattern)?)
}

fn add_functions(lua: &Lua, host: &Table) -> mlua::Result<()> {
    host.set("send", command::sender(lua)?)?;
    let sha1hex = |_: &Lua, text: BString| Ok(Sha::of(&text).to_string());
    host.set("sha1hex", lua.create_function(sha1hex)?)?;
    let random = |_: &Lua, ()| Ok(rand::random::<f64>());
    host.set("random", lua.create_function(random)?)?;
    let log = |_: &Lua, text: BString| {
        tracing::debug!(?text, "a script logged");
        Ok(())
    };
    host.set("log", lua.create_function(log)?)?;
    let script_line = |lua: &Lua, ()| Ok(script_line(lua));
    host.set("script_line", lua.create_function(script_line)?)?;
    let locate = |lua: &Lua, error: Value| {
        let failure = lua.create_table()?;
        failure.set("error", error)?;
        failure.set("line", self::script_line(lua))?;
        Ok(failure)
    };
    host.set("locate", lua.create_function(locate)?)
}

/// The line that the user's script is at, below any frames of the sandbox.
fn script_line(lua: &Lua) -> usize {
    const MAX_SANDBOX_FRAMES: usize = 10;
    for level in 0..MAX_SANDBOX_FRAMES {
        let line = lua.inspect_stack(level, |frame| match frame.source().source.as_deref() {
            Some("@user_script") => frame.current_line(),
            _ => None,
        });
        if let Some(Some(line)) = line {
            return line;
        }
    }
    // The error arose before the script began.
    1
}
