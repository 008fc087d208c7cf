//! The grants of one group, as they are collected.

use std::collections::{BTreeMap, BTreeSet};

use super::yaml::Value;

const MAX_USER_NAME_BYTES: usize = 128;

#[derive(Default)]
pub struct Grants(BTreeMap<&'static str, BTreeSet<String>>);

impl Grants {
    pub fn add(&mut self, right: &'static str, name: impl Into<String>) {
        self.0.entry(right).or_default().insert(name.into());
    }

    pub fn of(rights: &[&'static str], name: &str) -> Self {
        Self(rights.iter().map(|&right| (right, BTreeSet::from([name.into()]))).collect())
    }
}

impl From<Grants> for Value {
    fn from(grants: Grants) -> Self {
        Value::map(grants.0.into_iter().map(|(right, names)| (right, Value::list(names))))
    }
}

pub fn check_user_name(name: &str) -> Result<(), String> {
    super::names::key(name)?;
    match name.is_empty() || name.len() > MAX_USER_NAME_BYTES || name.contains(['@', ':']) {
        true => Err(format!("a user's name has 1 to {MAX_USER_NAME_BYTES} bytes, and no `@` or `:`")),
        false => Ok(()),
    }
}
