//! Connection URLs. The driver parses them, once the parameters that it lacks are taken out.

use crate::OpenError;
use crate::error::with_cause;
use crate::tls::{Mode, TlsSettings};
use percent_encoding::percent_decode_str;
use std::net::IpAddr;
use tokio_postgres::Config;
use tokio_postgres::config::{Host, SslMode};

/// Whether `location` is meant as a Postgres URL, valid or not.
pub fn is_url(location: &str) -> bool {
    ["postgres://", "postgresql://"].iter().any(|scheme| location.starts_with(scheme))
}

/// The same URL with no password, for configuration files and messages.
///
/// An invalid URL is an error, since there is no telling which part of it is the password.
pub fn without_password(url: &str) -> Result<String, OpenError> {
    Settings::parse(url)?;
    let (base, mut parameters) = split(url)?;
    parameters.retain(|parameter| name_and_value(parameter).0 != "password");
    let Some((credentials, place)) = base.split_once('@') else {
        return Ok(join(base, &parameters));
    };
    let scheme_and_user: Vec<_> = credentials.split(':').take(2).collect();
    Ok(join(&format!("{}@{place}", scheme_and_user.join(":")), &parameters))
}

/// What a URL says.
#[derive(Debug)]
pub(crate) struct Settings {
    pub(crate) driver: Config,
    pub(crate) tls: TlsSettings,
    pub(crate) schema: Option<String>,
    pub(crate) prepares: bool,
}

impl Settings {
    pub(crate) fn parse(url: &str) -> Result<Self, OpenError> {
        let (base, parameters) = split(url)?;
        let (mut tls, mut schema, mut rest) = (TlsSettings::default(), None, Vec::new());
        let mut prepares = false;
        for parameter in parameters {
            let (name, value) = name_and_value(parameter);
            match name.as_str() {
                "schema" => schema = Some(value),
                "prepare" => {
                    prepares = value
                        .parse()
                        .map_err(|_| OpenError::bad_url("prepare is true or false"))?;
                }
                "sslmode" => tls.mode = Some(value.parse()?),
                "ssl" if value == "true" => tls.mode = Some(Mode::VerifyFull),
                "sslrootcert" => tls.roots = Some(value),
                "sslcert" => tls.certificate = Some(value),
                "sslkey" => tls.key = Some(value),
                _ => rest.push(parameter),
            }
        }
        let mut driver: Config =
            join(base, &rest).parse().map_err(|error| OpenError::bad_url(with_cause(&error)))?;
        if driver.get_hosts().is_empty() && driver.get_hostaddrs().is_empty() {
            return Err(OpenError::bad_url(
                "the URL names no host; for a local socket add ?host=/var/run/postgresql",
            ));
        }
        driver.ssl_mode(if needs_tls(&driver, &tls) { SslMode::Require } else { SslMode::Disable });
        Ok(Self { driver, tls, schema, prepares })
    }
}

fn needs_tls(driver: &Config, tls: &TlsSettings) -> bool {
    let is_loopback = |address: &IpAddr| address.to_canonical().is_loopback();
    // Where there are addresses, host names serve only to check certificates.
    let on_loopback: Vec<bool> = match driver.get_hostaddrs() {
        [] => (driver.get_hosts().iter().filter_map(network_name))
            .map(|name| name == "localhost" || name.parse().is_ok_and(|ip| is_loopback(&ip)))
            .collect(),
        addresses => addresses.iter().map(is_loopback).collect(),
    };
    match tls.mode {
        Some(Mode::Disable) => false,
        None | Some(Mode::Prefer) if tls.roots.is_none() => on_loopback.contains(&false),
        // A local socket has no TLS to ask for.
        _ => !on_loopback.is_empty(),
    }
}

fn network_name(host: &Host) -> Option<&str> {
    match host {
        Host::Tcp(name) => Some(name),
        #[cfg(unix)]
        Host::Unix(_) => None,
    }
}

/// Splits off the parameters, still encoded.
fn split(url: &str) -> Result<(&str, Vec<&str>), OpenError> {
    let Some((_, rest)) = url.split_once("://").filter(|_| is_url(url)) else {
        return Err(OpenError::bad_url("the URL must start with postgres:// or postgresql://"));
    };
    // Part of such a password would be taken for a host, and then be looked up and printed.
    let is_ambiguous = |(credentials, _): (&str, _)| credentials.contains(['@', '/', '?']);
    if rest.rsplit_once('@').is_some_and(is_ambiguous) {
        return Err(OpenError::bad_url(
            "in a user name, password or parameter, write @ as %40, / as %2F and ? as %3F",
        ));
    }
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    Ok((base, query.split('&').filter(|parameter| !parameter.is_empty()).collect()))
}

fn join(base: &str, parameters: &[&str]) -> String {
    if parameters.is_empty() { base.into() } else { format!("{base}?{}", parameters.join("&")) }
}

fn name_and_value(parameter: &str) -> (String, String) {
    let (name, value) = parameter.split_once('=').unwrap_or((parameter, ""));
    let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    (decode(name), decode(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Nothing is connected to here, so the hosts can be any.
    #[test]
    fn cnf_6_only_this_machine_goes_without_tls_unless_the_url_says_so() {
        let plain = [
            "localhost/db",
            "127.0.0.2,[::1]:6432/db?sslmode=prefer",
            "%2Frun%2Fpostgresql/db",
            "/db?host=/run/postgresql&sslmode=require",
            "db.example/db?hostaddr=127.0.0.1",
            "db.example/db?sslmode=disable",
        ];
        let verified = [
            "db.example/db",
            "db.example/db?sslmode=allow",
            "db.example/db?sslmode=prefer",
            "localhost.example/db",
            "localhost,db.example/db",
            "localhost/db?host=db.example",
            "localhost/db?hostaddr=192.0.2.1",
            "localhost/db?sslmode=require",
            "localhost/db?ssl=true",
            "localhost/db?sslrootcert=system",
        ];
        for (places, mode) in [(&plain[..], SslMode::Disable), (&verified, SslMode::Require)] {
            for place in places {
                let settings = Settings::parse(&format!("postgres://ada@{place}")).unwrap();
                assert_eq!(settings.driver.get_ssl_mode(), mode, "{place}");
            }
        }
    }
}
