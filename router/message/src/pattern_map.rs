//! A map keyed by topic patterns that finds those which match a topic without visiting the others.
//!
//! It is a trie with one level for each element. Every node but the root has an entry at or below it.
//! The limit on a name's length bounds the recursion.

use std::collections::BTreeMap;
use std::str::Split;

use crate::TopicPattern;

type Elements<'a> = Split<'a, char>;

#[derive(Clone, Debug)]
pub struct PatternMap<T> {
    entry: Option<(TopicPattern, T)>,
    /// Wildcards are keys like any other, as no literal element may hold their characters.
    children: BTreeMap<Box<str>, PatternMap<T>>,
}

impl<T> Default for PatternMap<T> {
    fn default() -> Self {
        Self { entry: None, children: BTreeMap::new() }
    }
}

impl<T> PatternMap<T> {
    pub fn is_empty(&self) -> bool {
        self.entry.is_none() && self.children.is_empty()
    }

    /// Returns the value that the same pattern had before.
    pub fn insert(&mut self, pattern: &TopicPattern, value: T) -> Option<T> {
        let node = elements(pattern).fold(self, |node, name| node.children.entry(name.into()).or_default());
        node.entry.replace((pattern.clone(), value)).map(|(_, old)| old)
    }

    /// The value of exactly this pattern.
    pub fn get(&self, pattern: &TopicPattern) -> Option<&T> {
        let node = elements(pattern).try_fold(self, |node, name| node.children.get(name))?;
        node.entry.as_ref().map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, pattern: &TopicPattern) -> Option<&mut T> {
        let node = elements(pattern).try_fold(self, |node, name| node.children.get_mut(name))?;
        node.entry.as_mut().map(|(_, value)| value)
    }

    pub fn remove(&mut self, pattern: &TopicPattern) -> Option<T> {
        self.remove_below(elements(pattern))
    }

    /// All entries, sorted element by element.
    pub fn iter(&self) -> impl Iterator<Item = (&TopicPattern, &T)> {
        let mut pending = vec![self];
        let nodes = std::iter::from_fn(move || {
            pending.pop().inspect(|node| pending.extend(node.children.values().rev()))
        });
        nodes.filter_map(Self::pair)
    }

    /// The entries that match every topic that `pattern` matches, most specific first: element by
    /// element, a literal comes before `*`, and `*` before `>`.
    pub fn covering(&self, pattern: &TopicPattern) -> Vec<(&TopicPattern, &T)> {
        let mut found = Vec::new();
        self.collect_covering(elements(pattern), &mut found);
        found
    }

    /// Whether some topic matches both `pattern` and an entry. A `*` in `pattern` may visit every branch.
    pub fn overlaps(&self, pattern: &TopicPattern) -> bool {
        self.overlaps_below(elements(pattern))
    }

    fn pair(&self) -> Option<(&TopicPattern, &T)> {
        self.entry.as_ref().map(|(pattern, value)| (pattern, value))
    }

    fn remove_below(&mut self, mut rest: Elements<'_>) -> Option<T> {
        let Some(name) = rest.next() else { return self.entry.take().map(|(_, value)| value) };
        let child = self.children.get_mut(name)?;
        let removed = child.remove_below(rest);
        if child.is_empty() {
            self.children.remove(name);
        }
        removed
    }

    fn collect_covering<'a>(&'a self, mut rest: Elements<'_>, found: &mut Vec<(&'a TopicPattern, &'a T)>) {
        let branches: &[&str] = match rest.next() {
            None => return found.extend(self.pair()),
            Some(">") => &[],
            Some("*") => &["*"],
            Some(literal) => &[literal, "*"],
        };
        for child in branches.iter().filter_map(|&name| self.children.get(name)) {
            child.collect_covering(rest.clone(), found);
        }
        found.extend(self.children.get(">").and_then(Self::pair));
    }

    fn overlaps_below(&self, mut rest: Elements<'_>) -> bool {
        let Some(name) = rest.next() else { return self.entry.is_some() };
        let overlaps = |child: &Self| child.overlaps_below(rest.clone());
        match name {
            _ if self.children.contains_key(">") => true,
            ">" => !self.children.is_empty(),
            "*" => self.children.values().any(overlaps),
            literal => [literal, "*"].into_iter().filter_map(|name| self.children.get(name)).any(overlaps),
        }
    }
}

impl<T> FromIterator<(TopicPattern, T)> for PatternMap<T> {
    fn from_iter<Entries: IntoIterator<Item = (TopicPattern, T)>>(entries: Entries) -> Self {
        let mut map = Self::default();
        for (pattern, value) in entries {
            map.insert(&pattern, value);
        }
        map
    }
}

fn elements(pattern: &TopicPattern) -> Elements<'_> {
    pattern.as_str().split('.')
}
