//! `apus passwd`.

use std::io::{self, IsTerminal};

use apus_kernel::Secret;

use super::{Outcome, output};

pub fn execute() -> Outcome {
    output::result(apus_swiftlet_auth::hash_password(&ask()?))
}

/// At the terminal, or else from standard input.
pub fn ask() -> Outcome<Secret> {
    let password = if io::stdin().is_terminal() {
        ask_twice()?
    } else {
        Secret::from_text(&io::read_to_string(io::stdin())?)
    };
    if password.0.is_empty() {
        return Err("the password is empty".into());
    }
    Ok(password)
}

fn ask_twice() -> Outcome<Secret> {
    let password = rpassword::prompt_password("Password: ")?;
    if rpassword::prompt_password("Again: ")? != password {
        return Err("the two passwords differ".into());
    }
    Ok(Secret(password))
}
