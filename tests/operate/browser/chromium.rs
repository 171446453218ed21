//! One headless Chromium for all the tests that are running, driven through its DevTools pipe.

use std::collections::HashMap;
use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Weak};
use std::thread;

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{Authority, Outcome, PATIENCE};

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic \
                     --no-first-run --disable-background-networking --disable-component-update \
                     --disable-sync --disable-dev-shm-usage --no-proxy-server \
                     --disable-background-timer-throttling --disable-renderer-backgrounding";

/// Who waits for each answer, by its number, and for each tab's events, by its session.
type Listeners = Mutex<HashMap<String, Sender<Value>>>;

/// A running browser. It ends with its last tab.
pub struct Chromium {
    process: Mutex<Child>,
    listeners: Arc<Listeners>,
    calls: AtomicU64,
    /// The browser trusts it, and shows a certificate from it to a server that asks.
    pub authority: Authority,
    _home: TempDir,
}

impl Chromium {
    pub fn shared() -> Arc<Self> {
        static RUNNING: Mutex<Weak<Chromium>> = Mutex::new(Weak::new());
        let mut running = RUNNING.lock();
        let chromium = running.upgrade().unwrap_or_else(|| Self::start().into());
        *running = Arc::downgrade(&chromium);
        chromium
    }

    fn start() -> Self {
        let (home, authority) = (TempDir::new().unwrap(), Authority::new("browser"));
        install_certificates(home.path(), &authority);
        // Chromium wants its pipe on descriptors 3 and 4.
        let script = r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#;
        let mut process = Command::new("sh")
            .args(["-c", script, "sh"])
            .args(FLAGS.split(' '))
            .args(geteuid().is_root().then_some("--no-sandbox"))
            .arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")
            .arg(format!("--user-data-dir={}", home.path().display()))
            .env("HOME", home.path())
            .env("TMPDIR", home.path())
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let listeners = Arc::<Listeners>::default();
        let (pipe, to_tell) = (process.stdout.take().unwrap(), listeners.clone());
        thread::spawn(move || deliver(pipe, &to_tell));
        Self {
            process: process.into(),
            listeners,
            calls: AtomicU64::new(0),
            authority,
            _home: home,
        }
    }

    /// The messages with this `id` or `sessionId`, from now on.
    pub fn listen(&self, key: &Value) -> Receiver<Value> {
        let (sender, receiver) = channel();
        self.listeners.lock().insert(key.to_string(), sender);
        receiver
    }

    /// Sends a request, to a tab or else to the browser, and returns where its answer will arrive.
    pub fn send(&self, session: Option<&Value>, method: &str, params: Value) -> Receiver<Value> {
        let id = self.calls.fetch_add(1, Ordering::Relaxed);
        let mut request = json!({ "id": id, "method": method, "params": params });
        if let Some(session) = session {
            request["sessionId"] = session.clone();
        }
        let answer = self.listen(&request["id"]);
        let process = self.process.lock();
        // A browser that has gone gives no answer, which shows in `call`.
        let _ = (process.stdin.as_ref().unwrap()).write_all(format!("{request}\0").as_bytes());
        answer
    }

    pub fn call(&self, session: Option<&Value>, method: &str, params: Value) -> Value {
        let answer = self.send(session, method, params).recv_timeout(PATIENCE);
        let mut answer = answer.expect("chromium does not answer; tests/run installs it");
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        let process = self.process.get_mut();
        let _ = kill_process_group(Pid::from_child(process), Signal::KILL);
        let _ = process.wait();
    }
}

fn deliver(pipe: ChildStdout, listeners: &Listeners) {
    for bytes in BufReader::new(pipe).split(0).map_while(Result::ok) {
        // The last message may be cut short when the browser is killed.
        let Ok(message) = serde_json::from_slice::<Value>(&bytes) else {
            return;
        };
        let key = message.get("id").unwrap_or(&message["sessionId"]);
        if let Some(listener) = listeners.lock().get(&key.to_string()) {
            let _ = listener.send(message);
        }
    }
}

/// Does what a user would do in the browser's settings.
fn install_certificates(home: &Path, authority: &Authority) {
    let operator = authority.issue("operator");
    let identity = operator.certificate.pem() + &operator.key.serialize_pem();
    fs::write(home.join("operator.pem"), identity).unwrap();
    fs::write(home.join("authority.pem"), authority.pem()).unwrap();
    for line in [
        "mkdir -p .pki/nssdb Default",
        "certutil -d sql:.pki/nssdb -N --empty-password",
        "certutil -d sql:.pki/nssdb -A -n authority -t C,, -i authority.pem",
        "openssl pkcs12 -export -in operator.pem -out operator.p12 -passout pass:secret",
        "pk12util -d sql:.pki/nssdb -i operator.p12 -W secret",
    ] {
        let (program, arguments) = line.split_once(' ').unwrap();
        let mut command = Command::new(program);
        Outcome::of(command.args(arguments.split(' ')).current_dir(home), "").success();
    }
    // Otherwise the browser asks which certificate to show.
    let any = json!({ "https://127.0.0.1:*,*": { "setting": { "filters": [{}] } } });
    let profile =
        json!({ "content_settings": { "exceptions": { "auto_select_certificate": any } } });
    let preferences = json!({ "profile": profile }).to_string();
    fs::write(home.join("Default/Preferences"), preferences).unwrap();
}
