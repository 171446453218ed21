//! A client of `--api` that keeps its connection open, and sends exactly what it is told to.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{SocketAddr, TcpStream};

use serde_json::Value;

use crate::{Client, Response, Server};

/// One connection to the HTTP API.
pub struct ApiClient<S = TcpStream>(BufReader<S>);

impl Server {
    /// Where `--api 127.0.0.1:0` ended up.
    #[track_caller]
    pub fn api_address(&self) -> SocketAddr {
        self.logged_address("serving the API")
    }

    #[track_caller]
    pub fn api(&self) -> ApiClient {
        ApiClient::over(Client::socket(self.api_address()).unwrap())
    }
}

impl<S: Read + Write> ApiClient<S> {
    pub fn over(stream: S) -> Self {
        Self(BufReader::new(stream))
    }

    /// `request` is a method and a path, such as `POST /v1/uuids`.
    #[track_caller]
    pub fn call(&mut self, request: &str) -> Response {
        self.call_with(request, &[])
    }

    #[track_caller]
    pub fn call_with(&mut self, request: &str, headers: &[&str]) -> Response {
        self.send(request, headers, "").unwrap();
        self.receive().unwrap()
    }

    pub fn send(&mut self, request: &str, headers: &[&str], body: &str) -> io::Result<()> {
        let mut text = format!("{request} HTTP/1.1\r\nHost: localhost\r\n");
        for header in headers {
            text += &format!("{header}\r\n");
        }
        if !body.is_empty() {
            text += &format!("Content-Length: {}\r\n", body.len());
        }
        self.write(&format!("{text}\r\n{body}"))
    }

    pub fn write(&mut self, bytes: &str) -> io::Result<()> {
        self.0.get_mut().write_all(bytes.as_bytes())
    }

    /// Fails if the connection ends before a whole response.
    pub fn receive(&mut self) -> io::Result<Response> {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            head += &self.line()?;
        }
        let mut response = Response {
            code: head[9..12].parse().unwrap(),
            head,
            body: String::new(),
        };
        let body = match response.header("content-length") {
            Some(length) => self.bytes(length.parse().unwrap())?,
            None => self.chunks()?,
        };
        response.body = String::from_utf8(body).unwrap();
        Ok(response)
    }

    /// Waits for the next byte, and tells whether the server closed the connection instead.
    pub fn is_closed(&mut self) -> bool {
        self.0.fill_buf().is_ok_and(<[u8]>::is_empty)
    }

    fn chunks(&mut self) -> io::Result<Vec<u8>> {
        let mut body = Vec::new();
        loop {
            let length = usize::from_str_radix(self.line()?.trim(), 16).unwrap();
            body.extend(self.bytes(length)?);
            self.line()?;
            if length == 0 {
                return Ok(body);
            }
        }
    }

    fn line(&mut self) -> io::Result<String> {
        let mut line = String::new();
        match self.0.read_line(&mut line)? {
            0 => Err(io::ErrorKind::UnexpectedEof.into()),
            _ => Ok(line),
        }
    }

    fn bytes(&mut self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.0.read_exact(&mut bytes)?;
        Ok(bytes)
    }
}

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        let mut headers = self.head.lines().filter_map(|line| line.split_once(": "));
        let (_, value) = headers.find(|(found, _)| found.eq_ignore_ascii_case(name))?;
        Some(value)
    }

    /// The IDs in an answer of `/v1`.
    #[track_caller]
    pub fn ids(self) -> Vec<String> {
        serde_json::from_value(self.json()["ids"].take()).unwrap()
    }

    /// The `detail` of an error that has this status and cause.
    #[track_caller]
    pub fn problem(self, status: u16, cause: &str) -> String {
        assert_eq!(self.code, status, "{}", self.body);
        let media_type = self.header("content-type");
        assert_eq!(media_type, Some("application/problem+json"));
        assert_eq!(self.header("cache-control"), Some("no-store"));
        assert_eq!(self.header("retry-after").is_some(), status == 503);
        let body: Value = serde_json::from_str(&self.body).unwrap();
        assert!(body["status"] == status && body["cause"] == cause, "{body}");
        body["detail"].as_str().unwrap().into()
    }
}
