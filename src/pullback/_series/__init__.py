"""Time series, and their preprocessing: standardisation, outliers, PCA and delay embedding."""
