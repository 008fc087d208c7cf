//! Checks what arrived against what was sent: the numbers 1 to N, each once and in order.

#[derive(Debug, PartialEq, Eq)]
pub struct Count {
    pub arrived: usize,
    pub missing: usize,
    /// Repeats, and anything that was never sent.
    pub surplus: usize,
    pub out_of_order: usize,
}

impl Count {
    pub fn of(sent: u64, arrived: &[u64]) -> Self {
        let distinct: std::collections::BTreeSet<_> = arrived.iter().copied().collect();
        let expected = distinct.range(1..=sent).count();
        Self {
            arrived: arrived.len(),
            missing: sent as usize - expected,
            surplus: arrived.len() - expected,
            out_of_order: arrived.windows(2).filter(|pair| pair[1] < pair[0]).count(),
        }
    }

    pub fn is_exact(&self) -> bool {
        self.missing + self.surplus + self.out_of_order == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_each_once_and_in_order_is_exact() {
        assert!(Count::of(3, &[1, 2, 3]).is_exact());
        for arrived in [&[1, 3][..], &[1, 2, 2, 3], &[1, 3, 2], &[1, 2, 3, 4], &[]] {
            assert!(!Count::of(3, arrived).is_exact(), "{arrived:?}");
        }
        assert_eq!(Count::of(4, &[2, 1, 1]), Count { arrived: 3, missing: 2, surplus: 1, out_of_order: 1 });
    }
}
