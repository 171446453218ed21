//! The program: its subcommands, and the wiring that chooses a concrete store for each.

// These panic if the reader has left, which the macros of `output` do not.
#![deny(clippy::print_stdout, clippy::print_stderr)]

mod backend;
mod check;
mod decode;
mod export;
mod import;
mod logging;
mod migration;
mod output;
mod raise;
mod serve;
mod signals;
mod tags;

use std::backtrace::Backtrace;
use std::io::Write;
use std::process::ExitCode;

use clap::{Arg, Args, FromArgMatches, Parser, Subcommand};
use logging::WhenBlocked;

use crate::config::{Config, Flags, STORE_HEADING};

const ABOUT: &str = "An ID server that speaks the Redis protocol and never repeats an ID.

With no subcommand it serves. A flag beats its IDGEN_* variable, which beats the --config file.";

const EXAMPLES: &str = "Examples:
  idgen                                         serve 127.0.0.1:6379 from an embedded SQLite
  idgen init --store postgres://user@db/ids     prepare a database, once
  idgen --store postgres://user@db/ids          serve from it, on any number of nodes";

#[derive(Parser)]
struct Cli {
    /// Create the store if need be, and serve. Only for a throwaway store: a lost one would restart
    /// at 1
    #[arg(long, help_heading = STORE_HEADING)]
    init: bool,
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(Subcommand)]
enum Action {
    /// Prepare a store for its first node. Safe to repeat
    Init,
    /// Validate the configuration and reach the store, without serving
    Check,
    /// List the tags in the store, with their values and options. Needs no server
    Tags(tags::Arguments),
    /// After a restore from a backup, raise every tag and ceiling past what the store forgot
    Raise(raise::Arguments),
    /// Take over the counters of Redis, Leaf, Tinyid, CosId or another idgen store. Safe to repeat
    Import(import::Arguments),
    /// Write the counters as commands for `redis-cli --pipe` that only ever raise a key
    Export(export::Arguments),
    /// Show the time and fields of snowflakes and UUIDs. Needs no server
    Decode(decode::Arguments),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

pub fn main() -> ExitCode {
    // A broken invariant must stop the whole node, not one task: a crash only skips IDs.
    std::panic::set_hook(Box::new(|panic| {
        logging::last_words(&format!("idgen {panic}\n{}", Backtrace::capture()));
        std::process::abort();
    }));
    match run() {
        Ok(code) => {
            logging::flush();
            code
        }
        Err(error) => {
            logging::last_words(&format!("idgen: {error:#}").replace(['\r', '\n'], " "));
            ExitCode::FAILURE
        }
    }
}

fn command() -> clap::Command {
    Cli::augment_args(Flags::command())
        .version(env!("CARGO_PKG_VERSION"))
        .about(ABOUT)
        .long_about(None)
        .after_help(EXAMPLES)
}

/// Every subcommand takes every setting, so that one set of flags serves for all, but its help
/// shows only those that matter to it.
fn exit_if_asked_for_help() {
    let mut command = command();
    command.build();
    let command = command.mut_subcommands(|action| {
        let matters = match action.get_name() {
            "check" => |_: &Arg| true,
            "decode" => |flag: &Arg| ["config", "default_layout"].contains(&flag.get_id().as_str()),
            "completions" => |_: &Arg| false,
            _ => |flag: &Arg| flag.get_help_heading() == Some(STORE_HEADING),
        };
        action.mut_args(|flag| {
            if flag.is_global_set() && !matters(&flag) {
                flag.hide(true)
            } else {
                flag
            }
        })
    });
    if let Err(help) = command.try_get_matches()
        && !help.use_stderr()
    {
        help.exit();
    }
}

fn run() -> anyhow::Result<ExitCode> {
    exit_if_asked_for_help();
    let (config, matches) = Config::load(command())?;
    let cli = Cli::from_arg_matches(&matches)?;
    let when_blocked = match cli.action {
        None => WhenBlocked::QueueOrDrop,
        Some(_) => WhenBlocked::Wait,
    };
    logging::install(config.log_level, config.log_format, when_blocked)?;
    let runtime = runtime(config.threads)?;
    match cli.action {
        None => runtime.block_on(serve::run(config, cli.init))?,
        Some(Action::Init) => runtime.block_on(backend::init(&config))?,
        Some(Action::Check) => runtime.block_on(check::run(&config))?,
        Some(Action::Tags(arguments)) => {
            output::allow_closed_pipe(runtime.block_on(tags::run(&arguments, &config)))?;
        }
        Some(Action::Raise(arguments)) => runtime.block_on(raise::run(&arguments, &config))?,
        Some(Action::Import(arguments)) => runtime.block_on(import::run(&arguments, &config))?,
        Some(Action::Export(arguments)) => runtime.block_on(export::run(&arguments, &config))?,
        Some(Action::Decode(arguments)) => return decode::run(&arguments, &config),
        Some(Action::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command(), "idgen", &mut script);
            output::allow_closed_pipe(std::io::stdout().write_all(&script).map_err(Into::into))?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

fn runtime(threads: usize) -> std::io::Result<tokio::runtime::Runtime> {
    use tokio::runtime::Builder;
    match if threads == 0 {
        std::thread::available_parallelism()?.get()
    } else {
        threads
    } {
        1 => Builder::new_current_thread().enable_all().build(),
        threads => Builder::new_multi_thread()
            .worker_threads(threads)
            .enable_all()
            .build(),
    }
}
