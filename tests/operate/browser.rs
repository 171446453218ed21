//! Headless Chromium, driven through its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::thread;

use rustix::process::{Pid, Signal, geteuid, kill_process_group};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{PATIENCE, eventually};

const FLAGS: &str = "--headless --remote-debugging-pipe --disable-gpu --disable-quic \
                     --no-first-run --disable-background-networking --disable-component-update \
                     --disable-sync --disable-dev-shm-usage --no-proxy-server";

/// A running Chromium with one page open.
pub struct Browser {
    process: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    calls: u64,
    /// Every URL that the page asked for.
    pub requests: Vec<String>,
    /// Uncaught exceptions, and whatever the page's policy blocked.
    pub faults: Vec<String>,
    _home: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let home = TempDir::new().unwrap();
        // Chromium wants its pipe on descriptors 3 and 4.
        let mut command = Command::new("sh");
        command.args([
            "-c",
            r#"exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null"#,
            "sh",
        ]);
        command
            .args(FLAGS.split(' '))
            .args(geteuid().is_root().then_some("--no-sandbox"));
        command.arg("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        command.arg(format!("--user-data-dir={}", home.path().display()));
        command
            .env("HOME", home.path())
            .env("TMPDIR", home.path())
            .process_group(0);
        let mut process = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let (sender, messages) = channel();
        let pipe = BufReader::new(process.stdout.take().unwrap()).split(0);
        thread::spawn(move || {
            for bytes in pipe.map_while(Result::ok) {
                // The last message may be cut short when the browser is killed.
                let Ok(message) = serde_json::from_slice(&bytes) else {
                    break;
                };
                if sender.send(message).is_err() {
                    break;
                }
            }
        });
        let mut browser = Self {
            process,
            messages,
            session: None,
            calls: 0,
            requests: Vec::new(),
            faults: Vec::new(),
            _home: home,
        };

        let target =
            browser.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = browser.call(
            "Target.attachToTarget",
            json!({ "targetId": target, "flatten": true }),
        );
        browser.session = Some(attached["sessionId"].take());
        for domain in ["Runtime", "Log", "Network"] {
            browser.call(&format!("{domain}.enable"), json!({}));
        }
        browser.call("Page.navigate", json!({ "url": url }));
        browser
    }

    pub fn evaluate(&mut self, expression: &str) -> Value {
        let mut outcome = self.call(
            "Runtime.evaluate",
            json!({ "expression": expression, "returnByValue": true }),
        );
        assert!(
            outcome["exceptionDetails"].is_null(),
            "{expression}: {outcome}"
        );
        outcome["result"]["value"].take()
    }

    /// Waits until a reader would see `text` in the element.
    #[track_caller]
    pub fn sees(&mut self, selector: &str, text: &str) {
        eventually(&format!("{selector} shows {text:?}"), || {
            let shown = self.evaluate(&format!("document.querySelector({selector:?})?.innerText"));
            assert_eq!(self.faults, [""; 0]);
            shown.as_str().is_some_and(|shown| shown.contains(text))
        });
    }

    /// Types over what an input holds.
    pub fn fill(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!(
            "for (const input of document.querySelectorAll({selector:?})) \
             input.focus(), input.select?.()"
        ));
        self.call("Input.insertText", json!({ "text": text }));
    }

    pub fn resize(&mut self, width: u32) {
        let screen =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut request = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            request["sessionId"] = session.clone();
        }
        // A browser that has gone shows below.
        let _ = self
            .process
            .stdin
            .as_ref()
            .unwrap()
            .write_all(format!("{request}\0").as_bytes());
        loop {
            let mut message = self
                .messages
                .recv_timeout(PATIENCE)
                .expect("chromium does not answer; tests/run installs it");
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            let event = &message["params"];
            if message["method"] == "Network.requestWillBeSent" {
                self.requests
                    .push(event["request"]["url"].as_str().unwrap().into());
            } else if message["method"] == "Runtime.exceptionThrown"
                || event["entry"]["source"] == "security"
            {
                self.faults.push(event.to_string());
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        let _ = kill_process_group(Pid::from_child(&self.process), Signal::KILL);
        let _ = self.process.wait();
    }
}
