//! Runs programs in other languages, with the packages that `tests/run` installed.

use std::fs;
use std::path::Path;
use std::process::Command;

use tempfile::TempDir;

use crate::support::Outcome;

pub const PACKAGES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/target/clients");

/// A language in which a client library is tested.
#[derive(Clone, Copy, Debug)]
pub enum Language {
    Python,
    JavaScript,
    Java,
    Go,
    Php,
    Ruby,
}

/// A program's command, and the files that it needs until it ends.
pub struct Script {
    pub command: Command,
    _folder: TempDir,
}

impl Language {
    /// What `source` prints, given `url` in the variable `URL`.
    #[track_caller]
    pub fn run(self, source: &str, url: &str) -> String {
        Outcome::of(self.script(source).command.env("URL", url), "").success()
    }

    #[track_caller]
    pub fn script(self, source: &str) -> Script {
        // Node and Go look for packages in the folders above the file.
        let (packages, file) = match self {
            Self::Python => ("python", "main.py"),
            Self::JavaScript => ("node", "main.mjs"),
            Self::Java => ("java", "Main.java"),
            Self::Go => ("go", "main.go"),
            Self::Php => (".", "main.php"),
            Self::Ruby => (".", "main.rb"),
        };
        let packages = Path::new(PACKAGES).join(packages);
        let folder = TempDir::new_in(&packages).expect("tests/run installs the packages");
        fs::write(folder.path().join(file), source).unwrap();

        let mut command = match self {
            // Without `site`, so that no other copy of the client can stand in for the pinned one.
            Self::Python => command("python3 -S main.py"),
            Self::JavaScript => command("node main.mjs"),
            Self::Java => command("java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC Main.java"),
            Self::Php => {
                let laravel = include_str!("laravel.php");
                fs::write(folder.path().join("laravel.php"), laravel).unwrap();
                command("/usr/bin/php main.php")
            }
            Self::Ruby => command("/usr/bin/ruby main.rb"),
            // Killing `go run` would leave the program running.
            Self::Go => {
                Outcome::of(command("go build main.go").current_dir(&folder), "").success();
                Command::new(folder.path().join("main"))
            }
        };
        command
            .current_dir(&folder)
            .env("PYTHONPATH", &packages)
            .env("CLASSPATH", packages.join("*"))
            .env_remove("FORCE_COLOR");
        Script {
            command,
            _folder: folder,
        }
    }
}

fn command(line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    command
}
