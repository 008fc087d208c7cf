//! Decides what to write, from this router's objects and the entries that it has in a directory.

use std::collections::{BTreeMap, HashMap};

use super::dn::{Rdn, first_step};
use super::entry::{self, Found, Reference};
use crate::protocol::Binding;

/// This router's entries in the destination context.
pub type Held = BTreeMap<Rdn, Reference>;

#[derive(Debug, Default, PartialEq)]
pub struct Plan {
    /// These go first, since one may stand in the way of a name that differs from it only in case.
    pub removals: Vec<Rdn>,
    pub writes: Vec<(Rdn, Reference)>,
    /// The names left out, each with the reason.
    pub clashes: Vec<(Rdn, String)>,
}

impl Plan {
    pub fn new(objects: &BTreeMap<String, Binding>, prefix: &Rdn, omit_factory: bool, held: &Held) -> Self {
        let wanted: BTreeMap<_, _> = objects.iter().map(|(name, to)| (prefixed(prefix, name), to)).collect();
        let removals = held.keys().filter(|rdn| !wanted.contains_key(rdn)).cloned().collect();
        let mut plan = Self { removals, ..Self::default() };
        // A name that is there keeps its entry, so a new one never redirects an application.
        let (present, absent): (Vec<_>, Vec<_>) = wanted.iter().partition(|(rdn, _)| held.contains_key(rdn));
        let mut claims = HashMap::new();
        for (rdn, binding) in present.into_iter().chain(absent) {
            let first = *claims.entry(rdn.folded()).or_insert(rdn);
            let reference = Reference::to(binding, omit_factory);
            if first != rdn {
                plan.clashes.push((rdn.clone(), collision(first)));
            } else if held.get(rdn) != Some(&reference) {
                plan.writes.push((rdn.clone(), reference));
            }
        }
        plan
    }
}

pub fn prefixed(prefix: &Rdn, name: &str) -> Rdn {
    Rdn { attribute: prefix.attribute.clone(), value: format!("{}{name}", prefix.value) }
}

fn collision(other: &Rdn) -> String {
    format!(
        "the directory cannot tell it from `{}`, as it ignores case and spacing; rename one of them",
        other.value
    )
}

/// Why the entry that the directory has under `rdn` must be left alone, if it must.
pub fn obstacle(router: &str, rdn: &Rdn, found_dn: &str, found: &Found) -> Option<String> {
    match (entry::owner(found), first_step(found_dn)) {
        (None, _) => Some("an entry of that name exists that no router made".into()),
        (Some(owner), _) if owner != router => Some(format!("the entry belongs to router `{owner}`")),
        (_, Ok((other, _))) => (other != *rdn).then(|| collision(&other)),
        (_, Err(cause)) => Some(format!("the directory calls it `{found_dn}`: {cause}")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::BindingType;

    fn cn(value: &str) -> Rdn {
        Rdn::new("cn", value).unwrap()
    }

    fn queue(address: &str) -> Binding {
        Binding { kind: BindingType::Queue, address: address.into(), router: "hq".into() }
    }

    fn entry(name: &str, address: &str) -> (Rdn, Reference) {
        (cn(name), Reference::to(&queue(address), false))
    }

    fn plan(objects: &[(&str, &str)], prefix: &str, held: &[(&str, &str)]) -> Plan {
        let objects = objects.iter().map(|&(name, address)| (name.into(), queue(address))).collect();
        let held = held.iter().map(|(name, address)| entry(name, address)).collect();
        Plan::new(&objects, &cn(prefix), false, &held)
    }

    #[test]
    fn only_differences_are_written() {
        let held = [("same", "a"), ("moved", "b"), ("gone", "c")];
        let plan = plan(&[("same", "a"), ("moved", "x"), ("new", "y")], "", &held);
        let writes = vec![entry("moved", "x"), entry("new", "y")];
        assert_eq!(plan, Plan { removals: vec![cn("gone")], writes, clashes: vec![] });
    }

    #[test]
    fn a_new_prefix_replaces_the_entries() {
        let plan = plan(&[("q", "a")], "hq-", &[("q", "a")]);
        assert_eq!((plan.removals, plan.writes), (vec![cn("q")], vec![entry("hq-q", "a")]));
    }

    #[test]
    fn of_names_that_differ_in_case_the_one_that_is_there_stays() {
        let both = [("Été", "a"), ("été", "b")];
        assert_eq!(plan(&both, "", &[]).writes, [entry("Été", "a")]);
        let clashes = vec![(cn("Été"), collision(&cn("été")))];
        assert_eq!(plan(&both, "", &[("été", "b")]), Plan { clashes, ..Plan::default() });
        let renamed = plan(&both[..1], "", &[("été", "b")]);
        assert_eq!((renamed.removals, renamed.writes), (vec![cn("été")], vec![entry("Été", "a")]));
    }

    #[test]
    fn only_this_routers_entry_of_exactly_that_name_may_be_changed() {
        let obstacle = |dn, mark: &str| {
            obstacle("hq", &cn("a,b"), dn, &Found::from([("description".into(), vec![mark.into()])]))
        };
        assert_eq!(obstacle(r"CN=a\2Cb,dc=org", "apus:hq:0"), None);
        assert!(obstacle(r"cn=a\2Cb,dc=org", "apus:HQ:0").unwrap().contains("router `HQ`"));
        assert!(obstacle(r"cn=a\2Cb,dc=org", "a printer").unwrap().contains("no router"));
        assert!(obstacle(r"cn=A\2Cb,dc=org", "apus:hq:0").unwrap().contains("`A,b`"));
    }
}
