//! `idgen import` into a new SQLite file.

use std::process::Command;
use std::time::{Duration, Instant};
use std::{path, thread};

use anyhow::{Result, ensure};
use testkit::{Process, clear_settings};

use crate::Bench;
use crate::figure::{Figure, Sample};
use crate::machine::memory;
use crate::server::{Program, SQLITE_URL, Server, Setup};

pub fn round(bench: &Bench, source: &Server, keys: usize) -> Result<Sample> {
    let mut target = Server::start(bench, Program::Idgen, Setup::Plain)?;
    target.stop();
    let mut command = Command::new(path::absolute(&bench.options.idgen)?);
    clear_settings(&mut command);
    command.args([
        "import",
        &format!("redis://{}", source.endpoint.address),
        "--store",
        SQLITE_URL,
    ]);
    command
        .args(["--match", "*", "--gap", "1000"])
        .current_dir(target.folder());

    let (start, mut peak) = (Instant::now(), 0.0);
    let mut import = Process::spawn(&mut command)?;
    // The mark vanishes with the process, so the last reading stands for its whole life.
    while let Ok(so_far) = memory(import.id(), "VmHWM") {
        peak = so_far;
        thread::sleep(Duration::from_millis(5));
    }
    ensure!(
        import.wait().success(),
        "the import failed: {}",
        import.log().text()
    );
    let time = start.elapsed();

    target.start_again()?;
    let size = target.link()?.call("DBSIZE")?;
    ensure!(
        size == format!(":{keys}\r\n").as_bytes(),
        "DBSIZE after the import: {}",
        size.escape_ascii()
    );
    Ok([(Figure::Time, time.as_secs_f64()), (Figure::Memory, peak)].into())
}
