//! `apus forget`.

use apus_message::RouterName;

use super::connect::Manage;
use super::{Outcome, output};

#[derive(clap::Args)]
pub struct Arguments {
    /// The router that is gone
    router: RouterName,
    #[command(flatten)]
    connect: Manage,
}

pub async fn execute(arguments: Arguments) -> Outcome {
    arguments.connect.client()?.forget_router(arguments.router.as_str()).await?;
    output::note(format!("forgot router {}", arguments.router));
    Ok(())
}
