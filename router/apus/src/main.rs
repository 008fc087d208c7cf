//! The `apus` command. Results go to standard output, and everything else to standard error.

mod commands;

use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};

use crate::commands::*;

/// A message is allocated by one thread and freed by another, which glibc makes slow.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// A federated message router that stores what it cannot deliver yet.
#[derive(Parser)]
#[command(name = "apus", version, after_help = "To see it at work, run `apus demo`.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a router. SIGHUP reloads its configuration; SIGTERM stops it cleanly
    Run(run::Arguments),
    /// Write the configurations, certificates and passwords of a secured network, or add a router to it
    Init(init::Arguments),
    /// Print the configuration that takes the place of a SwiftMQ router or a TIBCO EMS server
    #[command(subcommand)]
    Import(import::Command),
    /// Validate a configuration without starting a router
    Check(check::Arguments),
    /// Print the JSON Schema of the configuration, or the reference of its keys
    Schema(schema::Arguments),
    /// Print the hash of a password, for a user's `password-hash`. It asks, or reads standard input
    Passwd,
    /// Run a three-router network and show store-and-forward at work
    Demo(demo::Arguments),
    /// Send one message, or one for each record of a file or of standard input
    Send(send::Arguments),
    /// Print messages, or write them to a file or a destination, and acknowledge each once it is there
    Receive(receive::Arguments),
    /// Print the messages of a queue, and leave them there
    Browse(browse::Arguments),
    /// Send a request, or one for each record of the input, and print the replies
    Request(request::Arguments),
    /// Tie a topic to an ordinary queue, or delete a durable subscription
    #[command(subcommand)]
    Subscription(subscription::Command),
    /// Print what a JNDI name resolves to
    Lookup(lookup::Arguments),
    /// List the JNDI names of a router or of the network
    #[command(subcommand)]
    Jndi(jndi::Command),
    /// List a router's queues, topics, subscriptions, clients, routes, lanes, bridges and more
    Show(show::Arguments),
    /// Say where a destination's messages wait, for what, and what to do about it
    Why(why::Arguments),
    /// Show each hop on the way to another router, with its delay
    Ping(ping::Arguments),
    #[command(flatten)]
    Backlog(backlog::Command),
    /// Add a queue, topic, route, bridge, alias, user or other entry to a running router, for good
    Create(objects::Create),
    /// Remove what `create` has added, or a queue that no entry names
    Delete(objects::Delete),
    /// Make a running router read its configuration file again, or show what that would change
    Reload(reload::Arguments),
    /// Switch a trace space of a running router on or off
    #[command(subcommand)]
    Trace(trace::Command),
    /// Browse, purge or redirect the messages that wait for another router
    #[command(subcommand)]
    Outbox(outbox::Command),
    /// Stop accepting messages for a router that is gone for good
    Forget(forget::Arguments),
    /// Move a queue with its backlog to another router, and leave a forwarding address
    Relocate(relocate::Arguments),
    /// Copy a running router's data, as of one instant, into a new directory
    Backup(backup::Arguments),
    /// Verify, inspect or salvage the data directory of a stopped router
    #[command(subcommand)]
    Store(store::Command),
    /// Measure the throughput or the latency of a router, or of any AMQP 1.0 broker
    Bench(bench::Arguments),
    /// Print a script that completes commands and options in a shell
    Completions(completions::Arguments),
}

fn execute(command: Command) -> Outcome {
    let runtime = tokio::runtime::Runtime::new()?;
    let outcome = runtime.block_on(async {
        match command {
            Command::Run(arguments) => run::execute(arguments).await,
            Command::Init(arguments) => init::execute(&arguments),
            Command::Import(command) => import::execute(&command),
            Command::Completions(arguments) => completions::execute(&arguments, Arguments::command()),
            Command::Check(arguments) => check::execute(&arguments),
            Command::Schema(arguments) => schema::execute(&arguments),
            Command::Passwd => passwd::execute(),
            Command::Demo(arguments) => demo::execute(arguments).await,
            Command::Send(arguments) => send::execute(arguments).await,
            Command::Receive(arguments) => receive::execute(arguments).await,
            Command::Browse(arguments) => browse::execute(arguments).await,
            Command::Request(arguments) => request::execute(arguments).await,
            Command::Subscription(command) => subscription::execute(command).await,
            Command::Lookup(arguments) => lookup::execute(arguments).await,
            Command::Jndi(command) => jndi::execute(command).await,
            Command::Create(arguments) => objects::create(arguments).await,
            Command::Delete(arguments) => objects::delete(arguments).await,
            Command::Reload(arguments) => reload::execute(arguments).await,
            Command::Trace(command) => trace::execute(command).await,
            Command::Show(arguments) => show::execute(arguments).await,
            Command::Why(arguments) => why::execute(arguments).await,
            Command::Ping(arguments) => ping::execute(arguments).await,
            Command::Backlog(command) => backlog::execute(command).await,
            Command::Outbox(command) => outbox::execute(command).await,
            Command::Forget(arguments) => forget::execute(arguments).await,
            Command::Backup(arguments) => backup::execute(arguments).await,
            Command::Bench(arguments) => bench::execute(arguments).await,
            Command::Store(command) => store::execute(command),
            Command::Relocate(arguments) => relocate::execute(arguments).await,
        }
    });
    // A thread may be blocked on standard input or output for good.
    runtime.shutdown_background();
    outcome
}

fn main() -> ExitCode {
    // A wrong call ends in `parse`, with status 2.
    match execute(Arguments::parse().command) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            logging::report_failure(error);
            ExitCode::FAILURE
        }
    }
}
