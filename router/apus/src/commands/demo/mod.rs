//! `apus demo`: three real routers, an outage and two crashes. Every figure that it prints is one that
//! a router has reported or that it has counted.

mod count;
mod process;

use std::fs;
use std::path::{Path, PathBuf};

use apus_client::{Body, Client, ConsumerOptions, Outcome as Settlement};
use tokio::signal::unix::{SignalKind, signal};

use self::count::Count;
use self::process::{Router, wait_for};
use super::Outcome;
use super::output::result as say;
use super::signals::StopSignals;

const ROUND: u64 = 2500;
const ROUNDS_IN_OUTAGE: u64 = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// Leave the three routers running afterwards, and print commands to try
    #[arg(long)]
    keep: bool,
}

pub async fn execute(Arguments { keep }: Arguments) -> Outcome {
    let mut stop = StopSignals::catch()?;
    let mut hangup = signal(SignalKind::hangup())?;
    let directory = tempfile::Builder::new().prefix("apus-demo-").tempdir()?;
    let routers = tokio::select! {
        routers = tell_story(directory.path(), keep) => routers?,
        () = stop.next() => return Err("interrupted".into()),
        _ = hangup.recv() => return Err("interrupted".into()),
    };
    if !keep {
        drop(routers);
        directory.close()?;
        return say(
            "\nThe routers are stopped and their data is removed. `apus demo --keep` leaves them running.",
        );
    }
    invite(&routers, directory.path())?;
    routers.into_iter().for_each(Router::leave_running);
    drop(directory.keep());
    Ok(())
}

/// Both ends dial `relay`, which never restarts, so every port can be left to the system to choose.
async fn start_network(directory: &Path, keep: bool) -> Outcome<[Router; 3]> {
    let configure = |name: &str, rest: String| -> Outcome<PathBuf> {
        let file = directory.join(format!("{name}.yaml"));
        let ports = "amqp: { listen: 127.0.0.1:0 }\ngrpc: { listen: 127.0.0.1:0 }";
        fs::write(&file, format!("router: {name}\ndata-dir: {name}\n{ports}\n{rest}\n"))?;
        Ok(file)
    };
    let relay = Router::start(&configure("relay", "routing: { listen: 127.0.0.1:0 }".into())?, keep).await?;
    let link =
        format!("routing:\n  connectors:\n    relay: {{ url: \"http://{}\" }}", relay.address("routing")?);
    let shop = configure("shop", format!("{link}\njndi:\n  aliases: {{ mailqueue: mailout@hq }}"))?;
    let hq = configure("hq", format!("{link}\nqueues:\n  mailout: {{}}"))?;
    let (shop, hq) = tokio::try_join!(Router::start(&shop, keep), Router::start(&hq, keep))?;
    Ok([shop, relay, hq])
}

async fn tell_story(directory: &Path, keep: bool) -> Outcome<[Router; 3]> {
    say("1. Three routers start, each a process with its own journal:  shop --- relay --- hq")?;
    let [shop, relay, hq] = start_network(directory, keep).await?;
    say(format!("   shop has learned a route: {}", route_to_hq(&shop.client).await?))?;

    say("\n2. An application at shop looks up the name `mailqueue`, and sends to it.")?;
    let found = shop.client.lookup("mailqueue").await?;
    let address = found.address.as_deref().ok_or_else(|| format!("the lookup failed: {}", found.detail()))?;
    say(format!("   mailqueue is the {} {address}", found.r#type()))?;
    let mut sent = send_round(&shop.client, address, 0).await?;
    say(format!("   {sent} sent; hq holds {}", hand_over(&shop.client, &hq.client).await?))?;

    say(format!("\n3. Outage: hq is killed (kill -9 {}). The application sends on.", hq.pid()))?;
    let hq = hq.kill();
    wait_for("shop to miss hq", async || Ok(path_to_hq(&shop.client).await?.is_empty().then_some(())))
        .await?;
    for _ in 0..ROUNDS_IN_OUTAGE {
        sent = send_round(&shop.client, address, sent).await?;
        say(format!("   {sent} sent and confirmed; {} wait at shop", backlog(&shop.client).await?))?;
    }

    say(format!("\n4. Worse: shop is killed too (kill -9 {}), and starts again.", shop.pid()))?;
    let shop = Router::start(&shop.kill(), keep).await?;
    say(format!("   {} wait at shop, recovered from its journal", backlog(&shop.client).await?))?;

    say("\n5. Recovery: hq starts again, and the backlog drains by itself.")?;
    let hq = Router::start(&hq, keep).await?;
    let held = hand_over(&shop.client, &hq.client).await?;
    say(format!("   {} wait at shop; hq holds {held}", backlog(&shop.client).await?))?;

    say("\n6. A consumer at hq takes all there is.")?;
    let count = Count::of(sent, &receive(&hq.client, held).await?);
    let Count { arrived, missing, surplus, out_of_order } = count;
    say(format!(
        "   {sent} sent, {arrived} arrived: {missing} lost, {surplus} duplicated, {out_of_order} out of order"
    ))?;
    if !count.is_exact() {
        return Err("the messages did not arrive once and in order".into());
    }
    say("   Every message arrived once and in order.")?;
    Ok([shop, relay, hq])
}

async fn path_to_hq(shop: &Client) -> Outcome<Vec<String>> {
    Ok(shop
        .routers()
        .await?
        .into_iter()
        .filter(|router| router.name == "hq")
        .flat_map(|hq| hq.path)
        .collect())
}

async fn route_to_hq(shop: &Client) -> Outcome<String> {
    let path =
        wait_for("a route to hq", async || Ok(Some(path_to_hq(shop).await?).filter(|path| !path.is_empty())));
    Ok(format!("shop > {}", path.await?.join(" > ")))
}

/// Returns how many are confirmed, with the earlier ones.
async fn send_round(shop: &Client, address: &str, earlier: u64) -> Outcome<u64> {
    let mut sender = shop.sender(address).await?;
    for number in earlier + 1..=earlier + ROUND {
        sender.send(apus_client::text(number.to_string())).await?;
    }
    Ok(earlier + sender.finish().await?)
}

async fn backlog(shop: &Client) -> Outcome<u64> {
    Ok(shop.lanes().await?.iter().map(|lane| lane.messages).sum())
}

/// Waits until hq has acknowledged all that shop holds, and returns the depth of hq's queue.
async fn hand_over(shop: &Client, hq: &Client) -> Outcome<u64> {
    wait_for("the backlog to drain", async || Ok((backlog(shop).await? == 0).then_some(()))).await?;
    Ok(hq.queues().await?.iter().filter(|queue| queue.name == "mailout").map(|queue| queue.messages).sum())
}

/// The messages' numbers, with zero for a body that is none.
async fn receive(hq: &Client, count: u64) -> Outcome<Vec<u64>> {
    let mut consumer = hq.consumer("mailout", ConsumerOptions::default()).await?;
    let mut numbers = Vec::new();
    for _ in 0..count {
        let delivery = wait_for("a message", async || Ok(Some(consumer.receive().await?))).await?;
        numbers.push(if let Some(Body::Text(text)) = delivery.message.body {
            text.parse().unwrap_or(0)
        } else {
            0
        });
        consumer.settle([delivery.id], Settlement::Accepted);
    }
    consumer.close().await?;
    Ok(numbers)
}

fn invite([shop, relay, hq]: &[Router; 3], directory: &Path) -> Outcome {
    let apus = shell_word(&std::env::current_exe()?);
    let directory = shell_word(directory);
    let (at_shop, at_hq) = (shop.client.url(), hq.client.url());
    say(format!(
        "\nThe network is still running, with its configurations and logs in {directory}. Try:\n\
         \n  {apus} send mailqueue hello --url {at_shop}\
         \n  {apus} receive mailout --count 1 --url {at_hq}\
         \n  {apus} show routers --url {at_shop}\
         \n\nJMS and AMQP clients reach shop at amqp://{} and hq at amqp://{}. To stop it all:\n\
         \n  kill -9 {} {} {}; rm -r {directory}",
        shop.address("amqp")?,
        hq.address("amqp")?,
        shop.pid(),
        relay.pid(),
        hq.pid(),
    ))
}

fn shell_word(path: &Path) -> String {
    let text = path.display().to_string();
    let plain = text.chars().all(|character| character.is_alphanumeric() || "/._-".contains(character));
    if plain { text } else { format!("'{}'", text.replace('\'', r"'\''")) }
}
