use crate::{append, backend_error};
use anyhow::Result;
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use shredlog_postgres::{Connector, OpenError, PostgresStore};
use shredlog_store::BackendErrorKind;
use shredlog_test_servers::Postgres;
use std::io::Write;
use tempfile::NamedTempFile;

struct Authority(CertifiedIssuer<'static, KeyPair>);

impl Authority {
    fn new() -> Result<Self> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Ok(Self(CertifiedIssuer::self_signed(params, KeyPair::generate()?)?))
    }

    /// A certificate for `name` and its key, as PEM.
    fn issue(&self, name: &str) -> Result<(String, String)> {
        let (mut params, key) = (CertificateParams::new([name.into()])?, KeyPair::generate()?);
        params.distinguished_name.push(DnType::CommonName, name);
        Ok((params.signed_by(&key, &self.0)?.pem(), key.serialize_pem()))
    }

    /// A server that is certified as `localhost`, and takes only TLS, with this way to log in.
    fn server(&self, login: &str) -> Result<Postgres> {
        let (certificate, key) = self.issue("localhost")?;
        Postgres::options()
            .setting("ssl", "on")
            .setting("ssl_ca_file", "root.crt")
            .file("root.crt", self.0.pem())
            .file("server.crt", certificate)
            .file("server.key", key)
            .file("pg_hba.conf", format!("hostssl all all 127.0.0.1/32 {login}\n"))
            .start()
    }
}

fn file(content: &str) -> Result<(NamedTempFile, String)> {
    let mut file = NamedTempFile::new()?;
    file.write_all(content.as_bytes())?;
    let path = file.path().display().to_string();
    Ok((file, path))
}

async fn open(server: &Postgres, host: &str, query: &str) -> Result<PostgresStore, OpenError> {
    let port = server.port();
    PostgresStore::open_or_create(&format!("postgres://postgres@{host}:{port}/postgres?{query}"))
        .await
}

#[tokio::test]
async fn cnf_6_tls_verifies_the_servers_authority_and_name() -> Result<()> {
    let authority = Authority::new()?;
    let server = authority.server("trust")?;
    let (_right, right) = file(&authority.0.pem())?;
    let (_wrong, wrong) = file(&Authority::new()?.0.pem())?;
    let refuses = async |host, query: &str| {
        let error = backend_error(open(&server, host, query).await);
        assert_eq!(error.kind(), BackendErrorKind::Refused, "{query}: {error}");
        assert!(error.to_string().contains("name its authority with sslrootcert"), "{error}");
    };

    for mode in ["prefer", "require", "verify-ca", "verify-full"] {
        let trusting = |roots| format!("sslmode={mode}&sslrootcert={roots}");
        append(&open(&server, "localhost", &trusting(&*right)).await?).await?;
        refuses("localhost", &trusting(&wrong)).await;
        refuses("localhost", &trusting("system")).await;
        if mode == "verify-ca" {
            append(&open(&server, "127.0.0.1", &trusting(&right)).await?).await?;
        } else {
            refuses("127.0.0.1", &trusting(&right)).await;
        }
    }
    refuses("localhost", "sslmode=require").await;
    Ok(())
}

#[tokio::test]
async fn cnf_6_tls_never_falls_back_to_plain_text() -> Result<()> {
    let server = Postgres::start()?;
    let error = backend_error(open(&server, "localhost", "sslmode=require").await);
    assert_eq!(error.kind(), BackendErrorKind::Refused);
    assert!(error.to_string().contains("sslmode=disable"), "{error}");
    Ok(())
}

#[tokio::test]
async fn a_client_certificate_logs_in() -> Result<()> {
    let authority = Authority::new()?;
    let server = authority.server("cert")?;
    let (certificate, key) = authority.issue("postgres")?;
    let [(_a, roots), (_b, certificate), (_c, key)] =
        [file(&authority.0.pem())?, file(&certificate)?, file(&key)?];

    let anonymous = open(&server, "localhost", &format!("sslrootcert={roots}")).await;
    assert_eq!(backend_error(anonymous).kind(), BackendErrorKind::Refused);
    let query = format!("sslrootcert={roots}&sslcert={certificate}&sslkey={key}");
    append(&open(&server, "localhost", &query).await?).await?;
    Ok(())
}

#[test]
fn a_root_file_without_a_certificate_is_a_bad_url() -> Result<()> {
    let (_file, empty) = file("")?;
    for path in [format!("{empty}.missing"), empty] {
        let error = Connector::from_url(&format!("postgres://localhost/db?sslrootcert={path}"));
        assert!(matches!(error, Err(OpenError::BadUrl(cause)) if cause.contains(&path)));
    }
    Ok(())
}
