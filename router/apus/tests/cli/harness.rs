//! Runs the binary, with a deadline on every wait.

use std::fs::{self, File};
use std::io::{Seek, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use apus_client::Client;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};
use tokio::net::TcpSocket;

pub const DEADLINE: Duration = Duration::from_secs(90);

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < DEADLINE, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn apus(arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_apus"));
    command.args(arguments).env_remove("APUS_URL").env_remove("APUS_LOG").stdin(Stdio::null());
    command
}

pub fn input(bytes: impl AsRef<[u8]>) -> File {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(bytes.as_ref()).and_then(|()| file.rewind()).unwrap();
    file
}

pub fn numbers(range: std::ops::RangeInclusive<u32>) -> String {
    range.map(|number| format!("{number}\n")).collect()
}

#[derive(Debug)]
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    #[track_caller]
    pub fn succeeds(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    /// It has this status, no result, and an error that holds every one of `phrases`.
    #[track_caller]
    pub fn fails(self, code: i32, phrases: &[&str]) {
        assert_eq!((self.code, self.stdout.as_str()), (Some(code), ""), "{self:?}");
        for phrase in phrases {
            assert!(self.stderr.contains(phrase), "{phrase:?} is not in {:?}", self.stderr);
        }
    }
}

/// Killed when it is dropped.
pub struct Process {
    pub child: Child,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Process {
    pub fn start(command: &mut Command) -> Self {
        Self::start_with(command, None)
    }

    pub fn start_with(command: &mut Command, output: Option<Stdio>) -> Self {
        let (stdout, stderr) = (NamedTempFile::new().unwrap(), NamedTempFile::new().unwrap());
        command
            .stdout(output.unwrap_or_else(|| stdout.reopen().unwrap().into()))
            .stderr(stderr.reopen().unwrap());
        Self { child: command.spawn().unwrap(), stdout, stderr }
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stdout).unwrap()).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.stderr).unwrap()).into()
    }

    /// The first whole line of standard error that holds `phrase`.
    #[track_caller]
    pub fn logs(&mut self, phrase: &str) -> String {
        let mut found = None;
        eventually(phrase, || {
            let exited = self.child.try_wait().unwrap().is_some();
            let log = self.stderr();
            found = log
                .split_inclusive('\n')
                .find(|line| line.contains(phrase) && line.ends_with('\n'))
                .map(String::from);
            assert!(found.is_some() || !exited, "it ended without logging {phrase:?}: {log}");
            found.is_some()
        });
        found.unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&mut self) -> Ended {
        eventually("the process to end", || self.child.try_wait().unwrap().is_some());
        Ended { code: self.child.wait().unwrap().code(), stdout: self.stdout(), stderr: self.stderr() }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }
}

#[track_caller]
pub fn run(command: &mut Command) -> Ended {
    Process::start(command).wait()
}

pub struct Router {
    pub process: Process,
    pub config: PathBuf,
    ready: String,
    directory: TempDir,
    /// Bound but not listening, it keeps others off the gRPC port while the router is down.
    _reservation: TcpSocket,
}

impl Router {
    /// `keys` are added to a configuration with the name, a small journal and a gRPC port.
    pub fn start(name: &str, keys: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let config = directory.path().join("router.yaml");
        let reservation = TcpSocket::new_v4().unwrap();
        reservation.set_reuseaddr(true).and_then(|()| reservation.bind(([127, 0, 0, 1], 0).into())).unwrap();
        let grpc = reservation.local_addr().unwrap();
        let base = format!("router: {name}\nstore: {{ segment-size: 1MiB }}\ngrpc: {{ listen: {grpc} }}\n");
        fs::write(&config, format!("{base}include: [keys.yaml]")).unwrap();
        fs::write(directory.path().join("keys.yaml"), keys).unwrap();
        let mut process = Process::start(apus(&["run", "--config"]).arg(&config));
        let ready = process.logs(&format!("router {name} is ready"));
        Self { process, config, ready, directory, _reservation: reservation }
    }

    /// Routers `hq` and `shop`, once each has a route to the other.
    pub fn linked(hq_keys: &str, shop_keys: &str) -> (Self, Self) {
        let hq = Self::start("hq", &format!("routing: {{ listen: 127.0.0.1:0 }}\n{hq_keys}"));
        let connector = format!("routing: {{ connectors: {{ up: {{ url: '{}' }} }} }}", hq.url("routing"));
        let shop = Self::start("shop", &format!("{connector}\n{shop_keys}"));
        for router in [&hq, &shop] {
            eventually("the link", || router.json(&["show", "routes"])[0]["reachable"] == true);
        }
        (hq, shop)
    }

    /// Like `restart`, for a level at which the router does not say that it is ready.
    pub fn restart_with_log_level(&mut self, level: &str) {
        self.process.wait();
        self.process = Process::start(apus(&["run", "--config"]).arg(&self.config).env("APUS_LOG", level));
        eventually("the gRPC port", || self.run(&["show", "queues"]).code == Some(0));
    }

    /// Starts it again on the same gRPC port, after it has ended.
    pub fn restart(&mut self) {
        self.process.wait();
        self.process = Process::start(apus(&["run", "--config"]).arg(&self.config));
        self.ready = self.process.logs("is ready");
    }

    pub fn reload(&self, keys: &str) {
        fs::write(self.directory.path().join("keys.yaml"), keys).unwrap();
        self.process.signal(Signal::HUP);
    }

    pub fn address(&self, section: &str) -> String {
        self.ready
            .split_whitespace()
            .find_map(|word| word.strip_prefix(&format!("{section}=")))
            .unwrap()
            .into()
    }

    pub fn url(&self, section: &str) -> String {
        format!("http://{}", self.address(section))
    }

    pub fn client(&self) -> Client {
        Client::new(self.url("grpc").parse().unwrap())
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = apus(arguments);
        command.env("APUS_URL", self.url("grpc"));
        command
    }

    #[track_caller]
    pub fn run(&self, arguments: &[&str]) -> Ended {
        run(&mut self.command(arguments))
    }

    #[track_caller]
    pub fn send_lines(&self, address: &str, lines: impl AsRef<[u8]>) -> Ended {
        run(self.command(&["send", address]).stdin(input(lines)))
    }

    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        serde_json::from_str(&run(self.command(arguments).arg("--json")).succeeds()).unwrap()
    }

    #[track_caller]
    pub fn queue(&self, name: &str) -> Value {
        let queues = self.json(&["show", "queues"]);
        queues.as_array().unwrap().iter().find(|queue| queue["name"] == name).cloned().unwrap_or_default()
    }
}
