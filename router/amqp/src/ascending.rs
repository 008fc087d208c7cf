//! An ordered map for keys that mostly come and go in ascending order, as delivery ids and message
//! numbers do. That order costs constant time, and any other about what a `BTreeMap` would.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Bound, RangeBounds, RangeInclusive};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Room for this many entries is kept however few there are.
const KEPT_CAPACITY: usize = 16;

pub struct AscendingMap<K, V> {
    /// Sorted. Removing leaves a hole, but never at either end.
    run: VecDeque<(K, Option<V>)>,
    holes: usize,
    /// The most that `run` has held since it last grew. One that fills and drains by turns grows back in one step.
    peak: usize,
    /// Where in `run` the last search ended.
    latest: AtomicUsize,
    /// What has come out of order.
    strays: BTreeMap<K, V>,
}

impl<K, V> Default for AscendingMap<K, V> {
    fn default() -> Self {
        Self { run: VecDeque::new(), holes: 0, peak: 0, latest: AtomicUsize::new(0), strays: BTreeMap::new() }
    }
}

impl<K: Copy + Ord, V> AscendingMap<K, V> {
    pub fn len(&self) -> usize {
        self.run.len() - self.holes + self.strays.len()
    }

    pub fn is_empty(&self) -> bool {
        self.run.is_empty() && self.strays.is_empty()
    }

    #[inline]
    fn place(&self, key: K) -> Option<usize> {
        let (is_at, latest) =
            (|&at: &usize| self.run.get(at).is_some_and(|it| it.0 == key), self.latest.load(Relaxed));
        let guessed = [latest, latest + 1, 0, self.run.len().wrapping_sub(1)].into_iter().find(is_at);
        let place = guessed.or_else(|| self.run.binary_search_by_key(&key, |it| it.0).ok())?;
        self.latest.store(place, Relaxed);
        Some(place)
    }

    #[inline]
    pub fn get(&self, key: K) -> Option<&V> {
        self.place(key).map_or_else(|| self.strays.get(&key), |place| self.run[place].1.as_ref())
    }

    #[inline]
    pub fn get_mut(&mut self, key: K) -> Option<&mut V> {
        match self.place(key) {
            Some(place) => self.run[place].1.as_mut(),
            None => self.strays.get_mut(&key),
        }
    }

    #[inline]
    pub fn insert(&mut self, key: K, value: V) -> Option<V> {
        if self.run.back().is_none_or(|last| last.0 < key) && !self.strays.contains_key(&key) {
            if self.run.len() == self.run.capacity() {
                self.run.reserve(std::mem::take(&mut self.peak).saturating_sub(self.run.len()));
            }
            self.run.push_back((key, Some(value)));
            self.peak = self.peak.max(self.run.len());
            return None;
        }
        let Some(place) = self.place(key) else { return self.strays.insert(key, value) };
        let old = self.run[place].1.replace(value);
        self.holes -= usize::from(old.is_none());
        old
    }

    #[inline]
    pub fn remove(&mut self, key: K) -> Option<V> {
        let value = match self.run.pop_front_if(|first| first.0 == key) {
            Some((_, value)) => value,
            None => {
                let Some(place) = self.place(key) else { return self.strays.remove(&key) };
                let value = self.run[place].1.take()?;
                self.holes += 1;
                Some(value)
            }
        };
        self.tidy();
        value
    }

    /// Hands the entries over in ascending order.
    pub fn remove_range(&mut self, keys: RangeInclusive<K>, mut take: impl FnMut(K, V)) {
        if !self.strays.is_empty() || self.run.front().is_some_and(|first| first.0 < *keys.start()) {
            let listed: Vec<K> = self.range(keys).map(|(key, _)| key).collect();
            return listed
                .into_iter()
                .for_each(|key| take(key, self.remove(key).expect("it was just listed")));
        }
        while let Some((key, value)) = self.run.pop_front_if(|first| first.0 <= *keys.end()) {
            match value {
                Some(value) => take(key, value),
                None => self.holes -= 1,
            }
        }
        self.tidy();
    }

    #[inline]
    fn tidy(&mut self) {
        if self.holes > 0 {
            self.close_holes();
        }
        if self.run.capacity() > KEPT_CAPACITY * (self.run.len() + 1) {
            self.run.shrink_to(KEPT_CAPACITY.max(2 * self.run.len()));
        }
    }

    fn close_holes(&mut self) {
        let is_hole = |entry: &mut (K, Option<V>)| entry.1.is_none();
        while self.run.pop_front_if(is_hole).or_else(|| self.run.pop_back_if(is_hole)).is_some() {
            self.holes -= 1;
        }
        if self.holes > self.run.len() / 2 {
            self.run.retain(|entry| entry.1.is_some());
            self.holes = 0;
        }
    }

    #[inline]
    pub fn first(&self) -> Option<(K, &V)> {
        let in_run = self.run.front().and_then(|(key, value)| Some((*key, value.as_ref()?)));
        match self.strays.first_key_value() {
            Some((&key, value)) if in_run.is_none_or(|(first, _)| key < first) => Some((key, value)),
            _ => in_run,
        }
    }

    #[inline]
    pub fn pop_first(&mut self) -> Option<V> {
        self.remove(self.first()?.0)
    }

    pub fn pop_last(&mut self) -> Option<(K, V)> {
        let key = self.run.back().map(|last| last.0).max(self.strays.keys().next_back().copied())?;
        Some((key, self.remove(key)?))
    }

    /// # Panics
    /// May panic if the range starts above its end.
    pub fn range(&self, keys: impl RangeBounds<K>) -> impl Iterator<Item = (K, &V)> {
        let keys = (keys.start_bound().cloned(), keys.end_bound().cloned());
        let is_before = |entry: &(K, Option<V>)| !(keys.0, Bound::Unbounded).contains(&entry.0);
        let start =
            if self.run.front().is_some_and(is_before) { self.run.partition_point(is_before) } else { 0 };
        let in_run = self.run.range(start..).take_while(move |entry| keys.contains(&entry.0));
        let mut in_run = in_run.filter_map(|(key, value)| Some((*key, value.as_ref()?))).peekable();
        let mut strays = self.strays.range(keys).map(|(&key, value)| (key, value)).peekable();
        std::iter::from_fn(move || match strays.peek() {
            Some(&(stray, _)) => in_run.next_if(|&(key, _)| key < stray).or_else(|| strays.next()),
            None => in_run.next(),
        })
    }

    pub fn keys(&self) -> impl Iterator<Item = K> {
        self.range(..).map(|(key, _)| key)
    }

    /// Asks in ascending order.
    pub fn retain(&mut self, mut keeps: impl FnMut(&V) -> bool) {
        let leaving: Vec<K> = self.range(..).filter(|(_, value)| !keeps(value)).map(|(key, _)| key).collect();
        leaving.into_iter().for_each(|key| drop(self.remove(key)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_grows_back_to_its_last_peak_in_one_step() {
        let mut map = AscendingMap::default();
        let capacities = [1000, 20, 20].map(|count| {
            (0..count).for_each(|key| _ = map.insert(key, ()));
            let capacity = map.run.capacity();
            map.retain(|()| false);
            capacity
        });
        assert!(matches!(capacities, [(1000..), (1000..), ..=32]), "{capacities:?}");
    }

    #[test]
    fn it_agrees_with_a_btree_map_and_gives_its_memory_back() {
        for seed in 0..40 {
            let mut random = fastrand::Rng::with_seed(seed);
            let (mut map, mut model, mut newest) = (AscendingMap::default(), BTreeMap::new(), 0_u32);
            for step in 0..2000 {
                let key = newest.saturating_sub(random.u32(..2 << (seed % 8)));
                match random.u64(..8 + seed % 5) {
                    0 => assert_eq!(map.insert(key, step), model.insert(key, step)),
                    1 | 2 => assert_eq!(map.remove(key), model.remove(&key)),
                    3 => assert_eq!(map.pop_first(), model.pop_first().map(|(_, value)| value)),
                    4 => assert_eq!(map.pop_last(), model.pop_last()),
                    5 if step % 8 == 1 => {
                        let (keys, mut removed) = (key / 2 * (step % 3)..=key + 2, Vec::new());
                        map.remove_range(keys.clone(), |key, value| removed.push((key, value)));
                        assert_eq!(removed, Vec::from_iter(model.extract_if(keys, |_, _| true)));
                    }
                    5 if step % 64 == 0 => {
                        map.retain(|value| value % 3 == 0);
                        model.retain(|_, value| *value % 3 == 0);
                    }
                    _ => {
                        newest += random.u32(..3);
                        assert_eq!(map.insert(newest, step), model.insert(newest, step));
                    }
                }
                assert_eq!((map.len(), map.get(key)), (model.len(), model.get(&key)), "seed {seed}");
                let nearby = || key..=key + 9;
                assert!(map.range(nearby()).eq(model.range(nearby()).map(|(&key, value)| (key, value))));
                assert!(map.run.len() <= 2 * map.len());
            }
            assert!(map.keys().eq(model.keys().copied()), "seed {seed}");
            map.retain(|_| false);
            assert!(map.is_empty() && map.run.capacity() <= KEPT_CAPACITY);
        }
    }
}
