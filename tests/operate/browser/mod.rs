//! A page in a real browser, used as a person would use it.

mod chromium;

use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant};

pub use chromium::Chromium;
use serde_json::{Value, json};

use crate::support::{PATIENCE, Server};

/// Makes the page's timers run eight times as fast, so that a test waits less for each refresh.
const HURRY: &str = "const wait = setTimeout; setTimeout = (action, ms) => wait(action, ms / 8)";

/// One window of the shared browser.
pub struct Page {
    chromium: Arc<Chromium>,
    target: Value,
    session: Value,
    events: Receiver<Value>,
    /// Every URL that the page asked for.
    pub requests: Vec<String>,
}

impl Page {
    /// The status page of a node that has no password.
    pub fn of(server: &Server) -> Self {
        Self::open(&format!("http://{}/", server.http_address()))
    }

    pub fn open(url: &str) -> Self {
        let chromium = Chromium::shared();
        let window = json!({ "url": "about:blank", "newWindow": true });
        let target = chromium.call(None, "Target.createTarget", window);
        let attach = json!({ "targetId": target["targetId"], "flatten": true });
        let session = chromium.call(None, "Target.attachToTarget", attach)["sessionId"].take();
        let page = Self {
            events: chromium.listen(&session),
            chromium,
            target,
            session,
            requests: Vec::new(),
        };
        for domain in ["Runtime", "Log", "Network", "Page"] {
            page.call(&format!("{domain}.enable"), json!({}));
        }
        let focus = json!({ "enabled": true });
        page.call("Emulation.setFocusEmulationEnabled", focus);
        let script = json!({ "source": HURRY });
        page.call("Page.addScriptToEvaluateOnNewDocument", script);
        page.resize(1280);
        page.go_to(url);
        page
    }

    pub fn go_to(&self, url: &str) {
        self.call("Page.navigate", json!({ "url": url }));
    }

    pub fn evaluate(&self, expression: &str) -> Value {
        let params = json!({ "expression": expression, "returnByValue": true });
        let mut outcome = self.call("Runtime.evaluate", params);
        assert!(
            outcome["exceptionDetails"].is_null(),
            "{expression}: {outcome}"
        );
        outcome["result"]["value"].take()
    }

    /// What a reader would see in all the elements that match.
    pub fn text(&self, selector: &str) -> String {
        let texts = self.evaluate(&format!(
            "[...document.querySelectorAll({selector:?})]\
             .filter((element) => element.checkVisibility())\
             .map((element) => element.innerText).join('\\n')"
        ));
        texts.as_str().unwrap().into()
    }

    /// Waits until a reader would see `text` in an element that matches.
    #[track_caller]
    pub fn sees(&mut self, selector: &str, text: &str) {
        let began = Instant::now();
        loop {
            let shown = self.text(selector);
            self.check_events();
            if shown.contains(text) {
                return;
            }
            let is_late = began.elapsed() > PATIENCE;
            assert!(!is_late, "{selector} shows {shown:?}, and not {text:?}");
            thread::sleep(Duration::from_millis(50));
        }
    }

    /// Types over what an input holds.
    pub fn fill(&self, selector: &str, text: &str) {
        self.evaluate(&format!(
            "for (const input of document.querySelectorAll({selector:?})) \
             input.focus(), input.select?.()"
        ));
        self.call("Input.insertText", json!({ "text": text }));
    }

    pub fn press_tab(&self) {
        self.press(json!({ "key": "Tab", "windowsVirtualKeyCode": 9 }));
    }

    pub fn press_enter(&self) {
        self.press(json!({ "key": "Enter", "windowsVirtualKeyCode": 13, "text": "\r" }));
    }

    /// Touches the middle of the element with a finger.
    pub fn tap(&self, selector: &str) {
        let middle = self.evaluate(&format!(
            "{{ const element = document.querySelector({selector:?}); \
             element.scrollIntoView({{ block: 'center' }}); \
             const {{ x, y, width, height }} = element.getBoundingClientRect(); \
             ({{ x: x + width / 2, y: y + height / 2 }}) }}"
        ));
        for (kind, points) in [("touchStart", json!([middle])), ("touchEnd", json!([]))] {
            let touch = json!({ "type": kind, "touchPoints": points });
            self.call("Input.dispatchTouchEvent", touch);
        }
    }

    pub fn resize(&self, width: u32) {
        let screen =
            json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.call("Emulation.setDeviceMetricsOverride", screen);
    }

    /// Checks on a phone and a desktop, in both themes, that all text fits and can be read.
    #[track_caller]
    pub fn assert_legible(&self) {
        for (width, theme) in [
            (360, "light"),
            (360, "dark"),
            (1280, "dark"),
            (1280, "light"),
        ] {
            self.resize(width);
            let features = json!([{ "name": "prefers-color-scheme", "value": theme }]);
            self.call(
                "Emulation.setEmulatedMedia",
                json!({ "features": features }),
            );
            let faint = self.evaluate(include_str!("contrast.js"));
            assert_eq!(faint, json!([]), "in the {theme} theme");
            let too_wide = self.evaluate(
                "[...document.querySelectorAll('html, #tag-list, #nodes')]\
                 .some((element) => element.scrollWidth > element.clientWidth)",
            );
            assert_eq!(too_wide, false, "at {width} px");
        }
    }

    fn press(&self, mut key: Value) {
        for kind in ["keyDown", "keyUp"] {
            key["type"] = kind.into();
            self.call("Input.dispatchKeyEvent", key.clone());
        }
    }

    /// Fails on an uncaught exception, and on whatever the page's policy blocked.
    fn check_events(&mut self) {
        for message in self.events.try_iter() {
            let (method, event) = (&message["method"], &message["params"]);
            let is_fault =
                method == "Runtime.exceptionThrown" || event["entry"]["source"] == "security";
            assert!(!is_fault, "{event}");
            if method == "Network.requestWillBeSent" {
                let url = event["request"]["url"].as_str().unwrap();
                self.requests.push(url.into());
            }
        }
    }

    fn call(&self, method: &str, params: Value) -> Value {
        self.chromium.call(Some(&self.session), method, params)
    }
}

impl Drop for Page {
    fn drop(&mut self) {
        let target = self.target.take();
        self.chromium.send(None, "Target.closeTarget", target);
    }
}
