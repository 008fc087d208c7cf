//! `apus why`.

use apus_client::admin::{Finding, WhyRequest, WhyResponse};
use apus_message::Address;
use serde_json::json;

use super::Outcome;
use super::connect::Manage;
use super::output::{self, printable};

#[derive(clap::Args)]
pub struct Arguments {
    /// A queue (orders, orders@hq), a topic or topic pattern (topic:sales.eu), or an alias
    address: Address,
    /// Ask no other router
    #[arg(long)]
    local: bool,
    /// Print a JSON object with the findings
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    manage: Manage,
}

pub async fn execute(Arguments { address, local, json, manage }: Arguments) -> Outcome {
    let answer =
        manage.client()?.admin(WhyRequest { address: address.to_string(), local, leg: None }).await?;
    output::result(if json { to_json(&answer) } else { to_text(&answer) })
}

fn to_json(WhyResponse { address, findings, .. }: &WhyResponse) -> String {
    let finding = |it: &Finding| {
        json!({
            "router": it.router,
            "cause": it.cause,
            "in_the_way": it.in_the_way,
            "text": it.text,
            "advice": Some(&it.advice).filter(|advice| !advice.is_empty()),
            "messages": it.messages,
            "oldest_age_ms": it.oldest_age_ms,
        })
    };
    json!({ "address": address, "findings": Vec::from_iter(findings.iter().map(finding)) }).to_string()
}

fn verdict(WhyResponse { findings, legs, .. }: &WhyResponse) -> String {
    let mut obstacles = Vec::new();
    for Finding { cause, router, .. } in findings.iter().filter(|finding| finding.in_the_way) {
        let obstacle = format!("{} on {router}", cause.replace('-', " "));
        if !obstacles.contains(&obstacle) {
            obstacles.push(obstacle);
        }
    }
    let is_blind =
        |finding: &Finding| matches!(finding.cause.as_str(), "no-answer" | "not-shown" | "sender-away");
    match obstacles.len() {
        0 if !legs.is_empty() || findings.iter().any(is_blind) => {
            "nothing is in the way, as far as can be seen".into()
        }
        0 => "nothing is in the way".into(),
        1..=4 => obstacles.join(", "),
        many => format!("{}, and {} more", obstacles[..3].join(", "), many - 3),
    }
}

/// Sentences are not wrapped, so that they can be searched for and their commands pasted.
fn to_text(answer: &WhyResponse) -> String {
    let mut lines = vec![format!("{}: {}", answer.address, verdict(answer))];
    for Finding { router, cause, text, advice, in_the_way, .. } in &answer.findings {
        let mark = if *in_the_way { '!' } else { '-' };
        lines.extend([String::new(), format!("{mark} {router}: {cause}"), format!("  {text}")]);
        lines.extend((!advice.is_empty()).then(|| format!("  -> {advice}")));
    }
    lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n")
}
