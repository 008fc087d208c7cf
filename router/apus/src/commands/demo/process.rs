//! One router of the demo: a child process of this very program.

use std::fs::{self, File};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use apus_client::Client;

use crate::commands::Outcome;

const PATIENCE: Duration = Duration::from_secs(60);
const POLL_PAUSE: Duration = Duration::from_millis(20);

/// Asks until there is an answer.
pub async fn wait_for<T>(what: &str, mut ask: impl AsyncFnMut() -> Outcome<Option<T>>) -> Outcome<T> {
    let asking = async {
        loop {
            if let Some(answer) = ask().await? {
                return Ok(answer);
            }
            tokio::time::sleep(POLL_PAUSE).await;
        }
    };
    tokio::time::timeout(PATIENCE, asking).await.map_err(|_| format!("gave up waiting for {what}"))?
}

/// Kills its process when it is dropped.
struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        // Either fails only if the process is gone already.
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub struct Router {
    process: Process,
    config: PathBuf,
    pub client: Client,
    ready_line: String,
}

impl Router {
    /// Unless it is to be kept, it stops by itself when the demo dies, even by `kill -9`.
    pub async fn start(config: &Path, keep: bool) -> Outcome<Self> {
        let log = config.with_extension("log");
        let mut command = Command::new(std::env::current_exe()?);
        command.arg("run").arg("--config").arg(config).env_remove("APUS_LOG").env_remove("APUS_LOG_FORMAT");
        if keep {
            command.stdin(Stdio::null());
        } else {
            command.arg("--stop-with-stdin").stdin(Stdio::piped());
        }
        // In a group of its own, Ctrl-C reaches only the demo, which then clears up in order.
        command.stdout(Stdio::null()).stderr(File::create(&log)?).process_group(0);
        let mut process = Process(command.spawn()?);

        let ready_line = wait_for("a router to start", async || {
            let exited = process.0.try_wait()?.is_some();
            let text = fs::read_to_string(&log)?;
            if exited {
                return Err(format!("a router did not start: {}", text.trim()).into());
            }
            let mut lines = text.split_inclusive('\n');
            Ok(lines.find(|line| line.contains(" is ready") && line.ends_with('\n')).map(String::from))
        })
        .await?;
        let client = Client::new(format!("http://{}", address(&ready_line, "grpc")?).parse()?);
        Ok(Self { process, config: config.into(), client, ready_line })
    }

    pub fn address(&self, section: &str) -> Outcome<&str> {
        address(&self.ready_line, section)
    }

    pub fn pid(&self) -> u32 {
        self.process.0.id()
    }

    /// Sends SIGKILL, and returns the configuration with which to start it again.
    pub fn kill(self) -> PathBuf {
        self.config
    }

    pub fn leave_running(self) {
        std::mem::forget(self.process);
    }
}

fn address<'a>(ready_line: &'a str, section: &str) -> Outcome<&'a str> {
    let found = ready_line.split_whitespace().find_map(|word| word.strip_prefix(section)?.strip_prefix('='));
    Ok(found.ok_or_else(|| format!("a router has opened no {section} port"))?)
}
