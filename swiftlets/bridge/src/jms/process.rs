//! Starts the connector and watches over it. It is killed when this is dropped, and ends by itself when
//! its socket closes, so it never outlives the router.

use std::collections::VecDeque;
use std::io::{self, ErrorKind};
use std::os::fd::OwnedFd;
use std::path::{Path, PathBuf};
use std::time::Duration;

use apus_message::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::UnixStream;
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until, timeout_at};

use super::channel::Channel;
use super::protocol::Report;
use super::secrets::Secrets;
use crate::JmsSettings;
use crate::driver::{Failure, Identity};

const JAR: &str = "apus-connector.jar";
/// What a frame may have beyond `max-message-size`.
const FRAME_OVERHEAD_BYTES: u64 = 64 << 10;
const MAX_LINE_BYTES: u64 = 4096;
/// How much of its output explains an unexpected end.
const LAST_LINES: usize = 3;
const EXIT_PATIENCE: Duration = Duration::from_secs(5);

pub struct Connector {
    child: Child,
    channel: Channel,
    /// Logs its output, and returns the last lines.
    output: JoinSet<VecDeque<String>>,
    secrets: Secrets,
    timeout: Duration,
    heard_at: Instant,
    /// When its socket closed.
    ended_at: Option<Instant>,
}

impl Connector {
    pub fn start(settings: &JmsSettings, identity: &Identity) -> Result<Self, Failure> {
        let java = settings.java.as_deref().unwrap_or(Path::new("java"));
        let mut command = Command::new(java);
        command.arg("-XX:+ExitOnOutOfMemoryError").args(&settings.java_options);
        command.arg("-cp").arg(class_path(settings)?).arg("apus.connector.Main");
        let (child, socket, output) = spawn(command).map_err(|error| {
            let java = java.display();
            Failure::new(format!("cannot run `{java}`: {error}; install Java 11 or later, or set `java`"))
        })?;

        let secrets = Secrets::of(settings);
        let mut logging = JoinSet::new();
        logging.spawn(log(output, identity.bridge.clone(), secrets.clone()));
        Ok(Self {
            child,
            channel: Channel::new(socket, identity.max_message_size.0.saturating_add(FRAME_OVERHEAD_BYTES)),
            output: logging,
            secrets,
            timeout: settings.timeout,
            heard_at: Instant::now(),
            ended_at: None,
        })
    }

    pub fn tell(&mut self, frame: &Value) {
        self.channel.queue(frame);
    }

    /// Cancel-safe. A report of failure comes as the error.
    pub async fn report(&mut self) -> Result<Report, Failure> {
        if self.ended_at.is_some() {
            return Err(self.explain_end().await);
        }
        let frame = tokio::select! {
            biased;
            frame = self.channel.next() => frame,
            () = sleep_until(self.heard_at + self.timeout) => {
                return Err(Failure::new("the connector has been silent for longer than `timeout`"));
            }
        };
        self.heard_at = Instant::now();
        match frame.map(|frame| Report::parse(frame, &self.secrets)) {
            Ok(Some(Report::Failed(cause))) => Err(Failure::new(cause)),
            Ok(Some(report)) => Ok(report),
            Err(error) if error.kind() != ErrorKind::InvalidData => Err(self.explain_end().await),
            Ok(None) | Err(_) => Err(super::out_of_turn()),
        }
    }

    async fn explain_end(&mut self) -> Failure {
        let deadline = *self.ended_at.get_or_insert_with(Instant::now) + EXIT_PATIENCE;
        let mut cause = match timeout_at(deadline, self.child.wait()).await {
            Ok(Ok(status)) => format!("the connector has ended ({status})"),
            _ => "the connector has hung up".into(),
        };
        if let Ok(Some(Ok(lines))) = timeout_at(deadline, self.output.join_next()).await
            && !lines.is_empty()
        {
            cause += &format!("; it last wrote: {}", Vec::from(lines).join(" / "));
        }
        Failure::new(cause)
    }
}

/// Returns the socket that is its standard input, and the one that takes its output.
fn spawn(mut command: Command) -> io::Result<(Child, UnixStream, UnixStream)> {
    let pair = || -> io::Result<(UnixStream, OwnedFd)> {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        Ok((UnixStream::from_std(ours)?, theirs.into()))
    };
    let ((socket, input), (output, printing)) = (pair()?, pair()?);
    command.stdin(input).stdout(printing.try_clone()?).stderr(printing);
    // In a group of its own, Ctrl-C leaves it the time to acknowledge what the router has stored.
    let child = command.process_group(0).kill_on_drop(true).spawn()?;
    Ok((child, socket, output))
}

/// Java passes over an entry that does not exist, and would only miss a class later.
fn class_path(settings: &JmsSettings) -> Result<std::ffi::OsString, Failure> {
    let jar = match &settings.connector {
        Some(jar) => jar.clone(),
        None => beside_binary()
            .map_err(|error| Failure::new(format!("cannot find {JAR}: {error}; set `connector`")))?,
    };
    jar.metadata().map_err(|error| {
        let jar = jar.display();
        Failure::new(format!(
            "cannot read `{jar}`: {error}; put the jar of `make connector` there, or set `connector`"
        ))
    })?;
    for entry in &settings.classpath {
        let file = entry.parent().filter(|_| entry.ends_with("*")).unwrap_or(entry);
        file.metadata().map_err(|error| {
            Failure::new(format!("cannot read `{}`, which is on `classpath`: {error}", file.display()))
        })?;
    }
    std::env::join_paths([&jar].into_iter().chain(&settings.classpath)).map_err(|error| {
        Failure::new(format!("`classpath` takes a list with one path in each entry: {error}"))
    })
}

fn beside_binary() -> io::Result<PathBuf> {
    Ok(std::env::current_exe()?.with_file_name(JAR))
}

async fn log(output: UnixStream, bridge: String, secrets: Secrets) -> VecDeque<String> {
    let mut output = BufReader::new(output);
    let mut last = VecDeque::new();
    let mut bytes = Vec::new();
    while (&mut output).take(MAX_LINE_BYTES).read_until(b'\n', &mut bytes).await.is_ok_and(|read| read > 0) {
        let line = secrets.hide(String::from_utf8_lossy(&bytes).trim());
        bytes.clear();
        if !line.is_empty() {
            tracing::debug!("the connector of bridge `{bridge}` writes: {line}");
            last.push_back(line);
            last.drain(..last.len().saturating_sub(LAST_LINES));
        }
    }
    last
}
