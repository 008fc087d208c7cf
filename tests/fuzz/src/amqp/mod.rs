//! The first byte chooses what the rest is: a value, a message, or what a peer writes to a connection.

mod connection;
mod message;
mod value;

use connection::Side;

pub fn seeds() -> Vec<Vec<u8>> {
    let [from_clients, from_servers] = connection::seeds();
    let kinds = [value::seeds(), message::seeds(), from_clients, from_servers];
    let marked =
        |(kind, seeds): (u8, Vec<Vec<u8>>)| seeds.into_iter().map(move |it| [vec![kind], it].concat());
    (0..).zip(kinds).flat_map(marked).collect()
}

pub fn check(input: &[u8]) -> bool {
    let Some((kind, input)) = input.split_first() else { return false };
    match kind % 4 {
        0 => value::check(input),
        1 => message::check(input),
        2 => connection::check(Side::Server, input),
        _ => connection::check(Side::Client, input),
    }
}
