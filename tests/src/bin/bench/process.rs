//! A router process, which is killed when it is dropped.

use std::fs;
use std::io::{self, BufRead, BufReader};
use std::net::SocketAddr;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use apus_tests::wire::PATIENCE;

/// The unit of the times in `/proc`.
const CLOCK_TICK: Duration = Duration::from_millis(10);

pub struct Router {
    child: Child,
    ready_line: String,
}

impl Router {
    pub fn start(apus: &Path, directory: &Path, name: &str, settings: &str) -> io::Result<Self> {
        let config = directory.join(format!("{name}.yaml"));
        fs::write(
            &config,
            format!("router: {name}\ndata-dir: {name}\namqp: {{ listen: 127.0.0.1:0 }}\n{settings}\n"),
        )?;
        let mut command = Command::new(apus);
        command.args(["run", "--config"]).arg(config).env_remove("RUST_LOG").stderr(Stdio::piped());
        let mut router = Self { child: command.spawn()?, ready_line: String::new() };

        let log = BufReader::new(router.child.stderr.take().expect("it was piped"));
        let (sender, lines) = mpsc::channel();
        // Reads to the end, or the router would block on a full pipe.
        std::thread::spawn(move || log.lines().map_while(Result::ok).for_each(|line| _ = sender.send(line)));
        let mut before = String::new();
        while let Ok(line) = lines.recv_timeout(PATIENCE) {
            if line.contains(" is ready") {
                router.ready_line = line;
                return Ok(router);
            }
            before += &format!("\n{line}");
        }
        Err(io::Error::other(format!("router {name} did not start:{before}")))
    }

    pub fn port(&self, listener: &str) -> io::Result<SocketAddr> {
        let mut words = self.ready_line.split_whitespace();
        let address = words.find_map(|word| word.strip_prefix(listener)?.strip_prefix('=')?.parse().ok());
        address.ok_or_else(|| io::Error::other(format!("no {listener} port in {:?}", self.ready_line)))
    }

    /// User and system time of all its threads so far.
    pub fn cpu(&self) -> io::Result<Duration> {
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.child.id()))?;
        let after_name = stat.rsplit(')').next().unwrap_or_default();
        let ticks: Result<u32, _> =
            after_name.split_whitespace().skip(11).take(2).map(str::parse::<u32>).sum();
        Ok(CLOCK_TICK * ticks.map_err(io::Error::other)?)
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
