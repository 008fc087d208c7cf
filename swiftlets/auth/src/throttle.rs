//! Slows down guessing. Failures are counted by address, so nobody can lock a user out from elsewhere.
//! No I/O.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use tokio::time::Instant;

const FREE_FAILURES_PER_USER: u32 = 5;
const FREE_FAILURES_PER_ADDRESS: u32 = 100;
const LONGEST_WAIT: Duration = Duration::from_secs(60);
const MEMORY: Duration = Duration::from_secs(600);
const MAX_ENTRIES: usize = 65_536;

/// An address, for one user or for all.
type Key = (IpAddr, Option<String>);

#[derive(Default)]
pub(crate) struct Throttle(BTreeMap<Key, (u32, Instant)>);

/// Each with the failures that it has free.
fn keys(address: IpAddr, user: &str) -> [(Key, u32); 2] {
    // One host commonly has a whole /64.
    let source = match address.to_canonical() {
        IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
        address => address,
    };
    [((source, Some(user.into())), FREE_FAILURES_PER_USER), ((source, None), FREE_FAILURES_PER_ADDRESS)]
}

impl Throttle {
    /// How long it is until the next attempt is heard: a second, and twice as long after each failure.
    pub fn wait(&self, address: IpAddr, user: &str, now: Instant) -> Option<Duration> {
        let wait = |(key, free): (Key, u32)| {
            let (failures, last) = self.0.get(&key)?;
            let pause = LONGEST_WAIT.min(Duration::from_secs(1 << failures.checked_sub(free)?.min(16)));
            Some((*last + pause).saturating_duration_since(now)).filter(|wait| !wait.is_zero())
        };
        keys(address, user).into_iter().filter_map(wait).max()
    }

    pub fn fail(&mut self, address: IpAddr, user: &str, now: Instant) {
        if self.0.len() >= MAX_ENTRIES {
            // The older half, so that making room is rare.
            let mut times: Vec<_> = self.0.values().map(|(_, last)| *last).collect();
            let median = *times.select_nth_unstable(MAX_ENTRIES / 2).1;
            self.0.retain(|_, (_, last)| *last > median);
        }
        for (key, _) in keys(address, user) {
            let (failures, last) = self.0.entry(key).or_insert((0, now));
            *failures = if now - *last < MEMORY { failures.saturating_add(1) } else { 1 };
            *last = now;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_doubles_for_one_user_at_one_address_and_is_forgotten() {
        let (mut throttle, mut now) = (Throttle::default(), Instant::now());
        let (there, elsewhere) = ("2001:db8::1".parse().unwrap(), "192.0.2.1".parse().unwrap());
        let mut waits = Vec::new();
        for _ in 0..12 {
            throttle.fail(there, "till", now);
            let wait = throttle.wait("2001:db8::2".parse().unwrap(), "till", now).unwrap_or_default();
            assert_eq!(
                (throttle.wait(elsewhere, "till", now), throttle.wait(there, "other", now)),
                (None, None)
            );
            waits.push(wait.as_secs());
            now += wait;
        }
        assert_eq!(waits, [0, 0, 0, 0, 1, 2, 4, 8, 16, 32, 60, 60]);

        throttle.fail(there, "till", now + MEMORY);
        assert_eq!(throttle.wait(there, "till", now + MEMORY), None);
    }

    #[test]
    fn trying_many_names_is_slowed_too_and_takes_bounded_memory() {
        let (mut throttle, now) = (Throttle::default(), Instant::now());
        let there = "192.0.2.1".parse().unwrap();
        for name in 0..MAX_ENTRIES as u64 + 10 {
            throttle.fail(there, &name.to_string(), now + Duration::from_micros(name));
        }
        assert!(throttle.wait(there, "new", now).is_some() && throttle.0.len() < MAX_ENTRIES);
    }
}
