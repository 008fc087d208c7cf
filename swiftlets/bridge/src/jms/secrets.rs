//! Makes a provider's words fit for the log and the status. They may quote the URL or the password.

use std::cmp::Reverse;

use crate::JmsSettings;

const HIDDEN: &str = "(hidden)";

#[derive(Clone)]
pub struct Secrets(Vec<String>);

impl Secrets {
    pub fn of(settings: &JmsSettings) -> Self {
        let properties = settings.jndi_properties.iter().map(|(key, value)| (key.as_str(), value.0.as_str()));
        let urls = properties.clone().map(|(_, value)| value).chain(settings.jndi_url.as_deref());
        let options = urls.clone().flat_map(|url| url.split(['?', '&', ';', ',', ')']));
        let named = properties.chain(options.filter_map(|option| option.split_once('=')));
        let logins = urls.flat_map(|url| url.split("//").skip(1)).filter_map(|rest| {
            let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
            Some(login.split_once(':')?.1)
        });
        let mut secrets: Vec<String> = named
            .filter(|(key, _)| is_secret(key))
            .map(|(_, value)| value)
            .chain(logins)
            .chain(settings.password.as_ref().map(|password| password.0.as_str()))
            .filter(|secret| !secret.is_empty())
            .map(Into::into)
            .collect();
        // One may hold another.
        secrets.sort_by_key(|secret| Reverse(secret.len()));
        Self(secrets)
    }

    /// Also keeps the text on one line.
    pub fn hide(&self, text: &str) -> String {
        let hidden = self.0.iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN));
        hidden.replace(char::is_control, " ")
    }
}

fn is_secret(key: &str) -> bool {
    let key = key.to_lowercase();
    ["password", "credentials", "secret", "token"].iter().any(|word| key.contains(word))
}
