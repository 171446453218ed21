//! An HTTP client that sends exactly what it is told to.

use std::collections::BTreeMap;
use std::io::{Read, Write};

use serde_json::Value;

use crate::{Client, Server};

/// The answer to one HTTP request.
#[derive(Debug)]
pub struct Response {
    pub code: u16,
    pub head: String,
    pub body: String,
}

impl Response {
    #[track_caller]
    pub fn over(mut stream: impl Read + Write, path: &str, headers: &[&str]) -> Self {
        let headers: String = headers
            .iter()
            .map(|header| format!("{header}\r\n"))
            .collect();
        stream
            .write_all(format!("GET {path} HTTP/1.1\r\n{headers}\r\n").as_bytes())
            .unwrap();
        let mut text = String::new();
        stream.read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").expect("no response");
        Self {
            code: head[9..12].parse().unwrap(),
            head: head.into(),
            body: body.into(),
        }
    }

    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 200, "{}", self.body);
        self.body
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.ok()).unwrap()
    }
}

impl Server {
    #[track_caller]
    pub fn get(&self, path: &str) -> Response {
        self.get_with(path, &["Host: localhost"])
    }

    #[track_caller]
    pub fn get_with(&self, path: &str, headers: &[&str]) -> Response {
        Response::over(Client::socket(self.http_address()).unwrap(), path, headers)
    }

    /// Each series, with its labels as they are written.
    #[track_caller]
    pub fn metrics(&self) -> BTreeMap<String, f64> {
        let text = self.get("/metrics").ok();
        let series = text
            .lines()
            .filter(|line| !line.starts_with('#'))
            .filter_map(|line| line.split_once(' '));
        series
            .map(|(name, value)| (name.into(), value.parse().unwrap()))
            .collect()
    }
}
