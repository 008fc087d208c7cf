//! `apus import`, and routers that run on what it prints.

mod ems;
mod ems_running;
mod inputs;
mod swiftmq;
mod swiftmq_running;

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::harness::{Ended, Process, apus, eventually, run};

fn directory_with(files: &[(&str, impl AsRef<[u8]>)]) -> TempDir {
    let directory = TempDir::new().unwrap();
    for (name, text) in files {
        fs::write(directory.path().join(name), text).unwrap();
    }
    directory
}

fn import_in(directory: &TempDir, arguments: &[&str]) -> Ended {
    run(apus(&["import"]).args(arguments).current_dir(directory))
}

struct Imported {
    text: String,
    yaml: Value,
    notes: Vec<String>,
    directory: TempDir,
}

impl Imported {
    /// Every import passes `apus check`, and has the same notes as standard error.
    #[track_caller]
    fn new(files: &[(&str, &str)], arguments: &[&str]) -> Self {
        let directory = directory_with(files);
        let ended = import_in(&directory, arguments);
        let notes: Vec<String> = ended.stderr.lines().map(String::from).collect();
        let text = ended.succeeds();
        assert_eq!(text.lines().filter_map(|line| line.strip_prefix("#   ")).collect::<Vec<_>>(), notes);
        fs::write(directory.path().join("imported.yaml"), &text).unwrap();
        run(apus(&["check", "--config", "imported.yaml"]).current_dir(&directory)).succeeds();
        Self { yaml: serde_yaml::from_str(&text).unwrap(), text, notes, directory }
    }

    #[track_caller]
    fn ems(files: &[(&str, &str)]) -> Self {
        Self::new(files, &["ems", ".", "--amqp-port", "0", "--grpc-port", "0"])
    }

    /// The first line of `swiftlets` is line 1.
    #[track_caller]
    fn swiftmq(name: &str, swiftlets: &str) -> Self {
        let xml = format!("<router name='{name}' release='${{release}}'>{swiftlets}</router>");
        let arguments = ["swiftmq", "routerconfig.xml", "--amqp-port", "0", "--grpc-port", "0"];
        Self::new(&[("routerconfig.xml", &xml)], &arguments)
    }

    /// Each `(file:line, phrase)` is in a note.
    #[track_caller]
    fn has_notes(&self, expected: &[(&str, &str)]) {
        for (place, phrase) in expected {
            let is_it = |note: &String| note.contains(&format!("{place}: ")) && note.contains(phrase);
            assert!(self.notes.iter().any(is_it), "no {phrase:?} at {place} in {:#?}", self.notes);
        }
    }

    /// Does what a note asks of the operator.
    #[track_caller]
    fn set(mut self, path: &[&str], value: &str) -> Self {
        *path.iter().fold(&mut self.yaml, |node, &key| &mut node[key]) = value.into();
        self.text = serde_yaml::to_string(&self.yaml).unwrap();
        self
    }

    fn start(self) -> Running {
        let config = self.directory.path().join("imported.yaml");
        fs::write(&config, format!("{}\nstore: {{ segment-size: 1MiB }}\n", self.text)).unwrap();
        let mut process = Process::start(apus(&["run", "--config"]).arg(config));
        Running { ready: process.logs("is ready"), _process: process, _directory: self.directory }
    }
}

struct Running {
    ready: String,
    _process: Process,
    _directory: TempDir,
}

impl Running {
    fn port(&self, section: &str) -> &str {
        let prefix = format!("{section}=127.0.0.1:");
        self.ready.split_whitespace().find_map(|word| word.strip_prefix(&prefix)).unwrap()
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut command = apus(arguments);
        command.env("APUS_URL", format!("http://127.0.0.1:{}", self.port("grpc")));
        command
    }

    #[track_caller]
    fn run(&self, arguments: &[&str]) -> Ended {
        run(&mut self.command(arguments))
    }

    /// The user's password is its name twice.
    #[track_caller]
    fn run_as(&self, user: &str, arguments: &[&str]) -> Ended {
        run(self.command(arguments).env("APUS_USER", user).env("APUS_PASSWORD", user.repeat(2)))
    }

    #[track_caller]
    fn receives(&self, address: &str, bodies: &[&str]) {
        let received = self.run(&["receive", address, "--count", &bodies.len().to_string()]).succeeds();
        assert_eq!(received.lines().collect::<Vec<_>>(), bodies);
    }

    /// Waits until a row of `apus show` has this value.
    #[track_caller]
    fn shows(&self, subject: &str, field: &str, value: impl Into<Value>) {
        let value = value.into();
        eventually(subject, || {
            let rows: Vec<Value> =
                serde_json::from_str(&self.run(&["show", subject, "--json"]).succeeds()).unwrap();
            rows.iter().any(|row| row[field] == value)
        });
    }
}
