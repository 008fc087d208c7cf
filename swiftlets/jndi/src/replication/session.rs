//! The operations on one connection to a directory. Each has a time-out, and many can run at once.

use apus_kernel::Span;
use ldap3::controls::{Assertion, Control, ControlType, PagedResults};
use ldap3::{Ldap, LdapResult, Mod, Scope, SearchEntry, SearchResult};

use super::dn::{Dn, Rdn, first_step};
use super::entry::{self, ATTRIBUTES, MARK_DIGITS, Reference};
use super::plan::{self, Held};
use super::refusal::{self, ALREADY_EXISTS, Failure, NO_SUCH_OBJECT, SIZE_LIMIT_EXCEEDED, SUCCESS};
use super::settings::Directory;

/// Below the default size limits of OpenLDAP (500) and Active Directory (1,000).
const PAGE_ENTRIES: i32 = 250;

pub enum Outcome {
    Done(&'static str),
    /// The entry was left as it is, for this reason.
    Clash(String),
}

pub struct Session<'a> {
    ldap: Ldap,
    directory: &'a Directory,
    router: &'a str,
    context: String,
}

impl<'a> Session<'a> {
    pub fn new(ldap: Ldap, directory: &'a Directory, router: &'a str) -> Self {
        Self { ldap, directory, router, context: directory.context.to_string() }
    }

    fn dn(&self, rdn: &Rdn) -> String {
        format!("{rdn},{}", self.context)
    }

    async fn timed<T>(
        &self,
        action: &str,
        operation: impl Future<Output = ldap3::result::Result<T>>,
    ) -> Result<T, Failure> {
        let cause = match tokio::time::timeout(self.directory.timeout, operation).await {
            Ok(Ok(answer)) => return Ok(answer),
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no answer within {}", Span(self.directory.timeout)),
        };
        Err(format!("cannot {action}: {cause}").into())
    }

    pub async fn bind(&self) -> Result<(), Failure> {
        let Some((dn, password)) = &self.directory.credentials else { return Ok(()) };
        let action = format!("bind as `{dn}`");
        let result = self.timed(&action, self.ldap.clone().simple_bind(dn, &password.0)).await?;
        if result.rc == SUCCESS { Ok(()) } else { Err(refusal::failure(&action, &result)) }
    }

    async fn read(&self, dn: &str) -> Result<Option<SearchEntry>, Failure> {
        let (action, mut ldap) = (format!("look up `{dn}`"), self.ldap.clone());
        let search = ldap.search(dn, Scope::Base, "(objectClass=*)", ATTRIBUTES);
        let SearchResult(entries, result) = self.timed(&action, search).await?;
        match result.rc {
            SUCCESS | NO_SUCH_OBJECT => Ok(entries.into_iter().next().map(SearchEntry::construct)),
            _ => Err(refusal::failure(&action, &result)),
        }
    }

    pub async fn look_up(&self, name: &str) -> Result<bool, Failure> {
        Ok(self.read(&self.dn(&plan::prefixed(&self.directory.prefix, name))).await?.is_some())
    }

    /// Makes what is missing of the destination context, and says whether anything was.
    pub async fn make_context(&self) -> Result<bool, Failure> {
        if self.read(&self.context).await?.is_some() {
            return Ok(false);
        }
        // Upwards until a step can be made, then down again: where the directory's tree starts is not known.
        let steps = &self.directory.context.0;
        let mut level = 0;
        while !self.make_container(&steps[level..], level + 1 < steps.len()).await? {
            level += 1;
        }
        for level in (0..level).rev() {
            self.make_container(&steps[level..], false).await?;
        }
        Ok(true)
    }

    async fn make_container(&self, steps: &[Rdn], may_lack_parent: bool) -> Result<bool, Failure> {
        let dn = Dn(steps.to_vec()).to_string();
        let action = format!("create `{dn}`");
        let attributes = entry::container(&steps[0]).ok_or_else(|| {
            format!("cannot {action}: only cn, ou, o and dc entries are made; add it to the directory")
        })?;
        let result = self.timed(&action, self.ldap.clone().add(&dn, attributes)).await?;
        match result.rc {
            SUCCESS | ALREADY_EXISTS => Ok(true),
            NO_SUCH_OBJECT if may_lack_parent => Ok(false),
            _ => Err(refusal::failure(&action, &result)),
        }
    }

    /// Reads all of this router's entries.
    pub async fn held(&self) -> Result<Held, Failure> {
        let action = format!("list `{}`", self.context);
        let (mut held, mut parts) = (Held::new(), vec![String::new()]);
        while let Some(digits) = parts.pop() {
            let result = self.read_pages(&action, &digits, &mut held).await?;
            match result.rc {
                SUCCESS => {}
                // OpenLDAP's limit is by default one on all pages together.
                SIZE_LIMIT_EXCEEDED if digits.len() < MARK_DIGITS => {
                    parts.extend((0..16).map(|digit| format!("{digits}{digit:x}")));
                }
                _ => return Err(refusal::failure(&action, &result)),
            }
        }
        Ok(held)
    }

    async fn read_pages(&self, action: &str, digits: &str, held: &mut Held) -> Result<LdapResult, Failure> {
        let (filter, mut cookie) = (entry::marked_filter(self.router, digits), Vec::new());
        loop {
            let mut ldap = self.ldap.clone();
            ldap.with_controls(PagedResults { size: PAGE_ENTRIES, cookie });
            let search = ldap.search(&self.context, Scope::OneLevel, &filter, ATTRIBUTES);
            let SearchResult(entries, result) = self.timed(action, search).await?;
            for found in entries.into_iter().map(SearchEntry::construct) {
                if entry::owner(&found.attrs) == Some(self.router)
                    && let Ok((rdn, _)) = first_step(&found.dn)
                {
                    held.insert(rdn, Reference::read(&found.attrs));
                }
            }
            let next = result.ctrls.iter().find_map(|Control(kind, raw)| {
                matches!(kind, Some(ControlType::PagedResults)).then(|| raw.parse::<PagedResults>().cookie)
            });
            match next {
                Some(next) if result.rc == SUCCESS && !next.is_empty() => cookie = next,
                _ => return Ok(result),
            }
        }
    }

    /// For a change that must fail if another has taken the entry since it was read (RFC 4528).
    fn if_still_ours(&self) -> Ldap {
        let mut ldap = self.ldap.clone();
        ldap.with_controls(Assertion::new(entry::marked_filter(self.router, "")));
        ldap
    }

    pub async fn write(&self, rdn: &Rdn, reference: &Reference) -> Result<Outcome, Failure> {
        let (dn, mark) = (self.dn(rdn), entry::mark(self.router, rdn));
        let action = format!("write `{dn}`");
        let result = self.timed(&action, self.ldap.clone().add(&dn, reference.new_entry(rdn, &mark))).await?;
        if result.rc != ALREADY_EXISTS {
            return outcome(&action, &result, "added");
        }
        let Some(found) = self.read(&dn).await? else {
            return Ok(Outcome::Clash("an entry of that name exists that `bind-dn` cannot read".into()));
        };
        if let Some(reason) = plan::obstacle(self.router, rdn, &found.dn, &found.attrs) {
            return Ok(Outcome::Clash(reason));
        }
        if Reference::read(&found.attrs) == *reference {
            return Ok(Outcome::Done("found unchanged"));
        }
        let changes = reference.attributes().into_iter().map(|(name, values)| Mod::Replace(name, values));
        let result = self.timed(&action, self.if_still_ours().modify(&dn, changes.collect())).await?;
        outcome(&action, &result, "updated")
    }

    pub async fn remove(&self, rdn: &Rdn) -> Result<Outcome, Failure> {
        let dn = self.dn(rdn);
        let is_ours = |found: SearchEntry| entry::owner(&found.attrs) == Some(self.router);
        if !self.read(&dn).await?.is_some_and(is_ours) {
            return Ok(Outcome::Done("found gone or taken over"));
        }
        let action = format!("remove `{dn}`");
        outcome(&action, &self.timed(&action, self.if_still_ours().delete(&dn)).await?, "removed")
    }
}

fn outcome(action: &str, result: &LdapResult, done: &'static str) -> Result<Outcome, Failure> {
    match result.rc {
        SUCCESS => Ok(Outcome::Done(done)),
        _ if refusal::concerns_one_entry(result) => Ok(Outcome::Clash(refusal::cause(result))),
        _ => Err(refusal::failure(action, result)),
    }
}
